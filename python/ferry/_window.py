"""Windows: memory that other ranks put to and get from."""

from __future__ import annotations

import array
from collections.abc import Callable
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


class _PeersPart:
    """A peer's memory as NumPy takes it. It counts as an export of this rank's."""

    def __init__(self, memory: _core.Memory, address: int, nbytes: int) -> None:
        self._export = memoryview(memory)  # type: ignore[arg-type, unused-ignore]
        self.__array_interface__ = {"data": (address, False), "shape": (nbytes,), "typestr": "|u1"}


def _common_type(call: str, regions: list[_core.Region], op: Op) -> tuple[int, int]:
    """Ferry's type for the arrays of an atomic access, and how many of it each holds."""
    if len({region[1:4] for region in regions}) > 1:
        raise ArgumentError(f"{call}: its arrays must have one type and one length")
    _, count, element, width, _ = regions[0]
    if width > 1 and op not in (Op.SUM, Op.REPLACE):
        raise ArgumentError(f"{call}: complex numbers can only be summed or replaced")
    return element, count * width


class Window:
    """Memory on every rank of a communicator, from Communicator.window() or expose().

    Accesses take effect by the next flush() or fence(), and own their arrays until then. Meanwhile,
    bytes that one put writes must not be touched in any other way. Atomic accesses of one type may
    meet on an element, and take the target's elements to be of their arrays' type. Offsets are in
    bytes.
    """

    def __init__(
        self, core: _core.Comm, host: _core.Comm, memory: _core.Memory, kept: list[Window]
    ) -> None:
        self._core, self._host, self._memory, self._kept = core, host, memory, kept
        self._closed = False
        self._accessed: dict[object, tuple[int, list[_core.Region]]] = {}  # rank and arrays
        kept.append(self)
        self._free_unused()

    def _open_memory(self) -> _core.Memory:
        if self._closed:
            raise ArgumentError("the window is closed")
        return self._memory

    def nbytes(self, rank: int | None = None) -> int:
        """The size of this rank's memory, or of another's."""
        return self._open_memory().part(self._core.rank if rank is None else rank)[1]

    def array(self, dtype: DTypeLike = "uint8", rank: int | None = None) -> NDArray[Any]:
        """This rank's memory, or that of a rank which shares it on this host.

        The array stays valid after close(), and keeps the memory.
        """
        import numpy as np

        if self._core.stream is not None:
            raise ArgumentError("the window is in GPU memory: use device_array()")
        memory = self._open_memory()
        if rank is None or rank == self._core.rank:
            return as_array(memory, dtype)
        address, nbytes = memory.part(rank)
        if not address:
            raise ArgumentError(f"this rank cannot load and store rank {rank}'s memory: use get()")
        return np.asarray(_PeersPart(memory, address, nbytes)).view(dtype)

    def device_array(self, dtype: DTypeLike = "uint8") -> DeviceArray:
        """As array(), for a communicator on a device."""
        if self._core.stream is None:
            raise ArgumentError("the window is in host memory: use array()")
        return DeviceArray(as_array(self._open_memory(), dtype))

    def _access(
        self, call: str, rank: int, offset: int, op: Op | None, **arrays: Array | None
    ) -> None:
        """The arrays are among `data`, `out` and `expected`. With no `op` it copies bytes."""
        from ._arrays import measure

        regions = {}
        for name, given in arrays.items():
            regions[name], count = measure(given, name == "out", self._core.stream)
        held, element = list(regions.values()), 0
        if op is not None:
            element, count = _common_type(call, held, op)
        if "expected" in regions and count != 1:
            raise ArgumentError(f"{call}: its arrays must hold one element, and no complex one")
        data, out, expected = (regions.get(name, [0])[0] for name in ("data", "out", "expected"))
        self._open_memory().access(rank, offset, count, data, out, expected, element, op or 0)
        self._accessed[object()] = rank, held

    def put(self, data: Array, rank: int, offset: int = 0) -> None:
        """Copies `data` into that rank's memory."""
        self._access("put", rank, offset, None, data=data)

    def get(self, out: Array, rank: int, offset: int = 0) -> None:
        """Fills `out` from that rank's memory."""
        self._access("get", rank, offset, None, out=out)

    def accumulate(self, data: Array, rank: int, offset: int = 0, *, op: Op = Op.SUM) -> None:
        """Combines each element of `data` into that rank's memory, atomically."""
        self._access("accumulate", rank, offset, Op(op), data=data)

    def fetch_op(
        self, data: Array | None, out: Array, rank: int, offset: int = 0, *, op: Op = Op.SUM
    ) -> None:
        """As accumulate(), and `out` gets what the elements were. With no `data` it only reads."""
        given = {} if data is None else {"data": data}
        self._access("fetch_op", rank, offset, Op(op), out=out, **given)

    def compare_swap(
        self, data: Array, expected: Array, out: Array, rank: int, offset: int = 0
    ) -> None:
        """Replaces one element if it has the bits of `expected`. `out` gets what it was."""
        self._access(
            "compare_swap", rank, offset, Op.REPLACE, data=data, expected=expected, out=out
        )

    def _complete(self, rank: int | None, wait: Callable[[], None]) -> None:
        """What other threads start meanwhile keeps its arrays."""
        earlier = [key for key, (to, _) in self._accessed.copy().items() if rank in (None, to)]
        wait()
        for key in earlier:
            self._accessed.pop(key, None)

    def flush(self, rank: int | None = None, *, local: bool = False) -> None:
        """Not collective: this rank's earlier accesses to that rank, or to all, have taken effect.

        With `local`, they have only given their arrays back: what was fetched is there.
        """
        ranks = () if rank is None else (rank,)
        self._complete(rank, lambda: self._open_memory().flush(local, *ranks))

    def fence(self) -> None:
        """Collective: every rank's earlier accesses and own stores are done and visible."""
        memory = self._open_memory()
        self._host.call(BARRIER, True)  # Ctrl-C can end this wait, and the fence's is then short
        self._complete(None, memory.fence)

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
