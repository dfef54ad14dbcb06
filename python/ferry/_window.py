"""Windows: memory that other ranks put to and get from."""

from __future__ import annotations

import array
from typing import TYPE_CHECKING, Any, Self

from . import _core
from ._calls import ALLREDUCE, BARRIER
from ._errors import ArgumentError
from ._transfers import Array, Op

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


def as_array(memory: _core.Memory, dtype: DTypeLike) -> NDArray[Any]:
    """The memoryview counts as an export for as long as any view of the array lives."""
    import numpy as np

    return np.frombuffer(memoryview(memory), dtype)  # type: ignore[arg-type, unused-ignore]


class DeviceArray:
    """A window's GPU memory, for Ferry's calls, torch.as_tensor() or cupy.asarray()."""

    def __init__(self, twin: NDArray[Any]) -> None:
        self._ferry_twin = twin  # has the address and the type, and is never read

    def __repr__(self) -> str:
        return f"<DeviceArray of {self._ferry_twin.size} {self._ferry_twin.dtype}>"

    def __getitem__(self, part: slice) -> DeviceArray:
        if not isinstance(part, slice):
            raise TypeError("GPU memory can only be sliced here")
        return DeviceArray(self._ferry_twin[part])

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {**self._ferry_twin.__array_interface__, "version": 2}


class Window:
    """Zeroed memory on every rank of a communicator, from Communicator.window().

    Puts and gets take effect by the next fence(), and own their arrays until then. Between two
    fences, bytes that one put writes must not be touched in any other way. Offsets are in bytes.
    """

    def __init__(self, core: _core.Comm, host: _core.Comm, nbytes: int, kept: list[Window]) -> None:
        self._core, self._host, self._kept = core, host, kept
        self._closed = False
        self._accessed: list[_core.Region] = []
        host.call(BARRIER, True)
        self._memory = core.allocate(nbytes, True)
        kept.append(self)
        self._free_unused()

    def _open_memory(self) -> _core.Memory:
        if self._closed:
            raise ArgumentError("the window is closed")
        return self._memory

    def array(self, dtype: DTypeLike = "uint8") -> NDArray[Any]:
        """This rank's memory. The array stays valid after close(), and keeps the memory."""
        if self._core.stream is not None:
            raise ArgumentError("the window is in GPU memory: use device_array()")
        return as_array(self._open_memory(), dtype)

    def device_array(self, dtype: DTypeLike = "uint8") -> DeviceArray:
        """As array(), for a communicator on a device."""
        if self._core.stream is None:
            raise ArgumentError("the window is in host memory: use array()")
        return DeviceArray(as_array(self._open_memory(), dtype))

    def _access(self, puts: bool, local: Array, rank: int, offset: int) -> None:
        from ._arrays import measure

        region, nbytes = measure(local, not puts, self._core.stream)
        self._open_memory().access(puts, region[0], nbytes, rank, offset)
        self._accessed.append(region)

    def put(self, data: Array, rank: int, offset: int = 0) -> None:
        """Copies `data` into that rank's memory."""
        self._access(True, data, rank, offset)

    def get(self, out: Array, rank: int, offset: int = 0) -> None:
        """Fills `out` from that rank's memory."""
        self._access(False, out, rank, offset)

    def fence(self) -> None:
        """Collective: every rank's earlier puts, gets and own stores are done and visible."""
        memory = self._open_memory()
        self._host.call(BARRIER, True)  # Ctrl-C can end this wait, and the fence's is then short
        memory.fence()
        self._accessed.clear()

    def _free_unused(self) -> None:
        """Frees the communicator's closed windows into which no rank has an array any more."""
        closed = [window for window in self._kept if window._closed]
        if not closed:
            return
        exports = array.array("q", [window._memory.exports for window in closed])
        self._host.call(ALLREDUCE, True, exports, None, Op.SUM)
        for window, count in zip(closed, exports):
            if count == 0:
                self._kept.remove(window)
                window._memory.free()

    def close(self) -> None:
        """Collective: fences, and frees the memory once no array points into it."""
        if not self._closed:
            self.fence()
            self._closed = True
            self._free_unused()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:  # else the other ranks may never come, and the world frees it
            self.close()
