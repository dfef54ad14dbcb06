"""Communicators: what they know, and how one is made from another."""

from __future__ import annotations

import array
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from . import _core
from ._calls import BARRIER
from ._errors import ArgumentError
from ._interrupt import interruptibly
from ._objects import Objects
from ._transfers import Array, Transfers
from ._window import Window, as_array

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


class Communicator(Transfers, Objects):
    """Ranks that communicate. Any threads may call it at once.

    All its ranks make each collective call, in the same order. A wait releases the GIL, and Ctrl-C
    ends it: an interrupted receive is taken back, and any other call goes on unattended.
    """

    def __init__(self, core: _core.Comm, host: _core.Comm, windows: list[list[Window]]) -> None:
        self._core = core
        self._host = host  # the same, or a device communicator's twin for objects and agreements
        self._windows: list[Window] = []
        self._worlds_windows = windows  # they own the arrays of puts, so the world keeps them
        self.rank: int = core.rank
        self.size: int = core.size
        self.backend, self.host_count, self.host_index, self.local_rank = host.facts()

    def __repr__(self) -> str:
        return f"<ferry.{type(self).__name__}: rank {self.rank} of {self.size} on {self.backend}>"

    def split(self, color: int | None, key: int = 0) -> Communicator | None:
        """Collective: ranks of one color form a communicator, ordered by key and then by rank.

        A rank whose color is None gets None. The color `host_index` splits by host.
        """
        if color is not None and color < 0:
            raise ArgumentError(f"split: a color is 0 or more, or None, and not {color}")
        number = -1 if color is None else color
        self._host.call(BARRIER, True)  # Ctrl-C can end this wait, and the split's is then short
        host = self._host.split(number, key)
        core = host if self._core is self._host else self._core.split(number, key)
        return Communicator(core, host, self._worlds_windows) if core and host else None

    def dup(self) -> Communicator:
        """Collective: the same ranks, with traffic of their own."""
        copy = self.split(0)
        assert copy
        return copy

    def create(self, ranks: Sequence[int], tag: int = 0) -> Communicator:
        """Collective over the listed ranks alone: they form a communicator, in the list's order.

        Threads that call it at once need different tags. Ctrl-C aborts the world.
        """
        listed = array.array("i", ranks).tobytes()
        core = interruptibly(
            lambda: self._core.create(listed, tag), lambda _: self.abort("it was interrupted")
        )
        return Communicator(core, core, self._worlds_windows)

    def on_device(self, stream: int = 0) -> Communicator:
        """Collective: the same ranks, for arrays on the current GPU, ordered on that CUDA stream.

        A call may return once it is enqueued. Its arrays must then last until the stream has passed
        it, and its failure shows at the next call or in check().
        """
        host = self.dup()._host
        return Communicator(host.on_device(stream), host, self._worlds_windows)

    def set_stream(self, stream: int) -> None:
        """A device communicator's later calls use this stream, and run after the earlier ones."""
        self._core.set_stream(stream)

    def set_timeout(self, seconds: float | None) -> None:
        """A wait that lasts longer, here or in communicators made from this, fails the world."""
        self._core.set_timeout(seconds or 0)
        self._host.set_timeout(seconds or 0)

    def window(self, nbytes: int) -> Window:
        """Collective: a Window of zeros. Each rank asks for a size of its own."""
        return self._window(nbytes, None)

    def expose(self, data: Array) -> Window:
        """Collective: a Window that lies over each rank's array, and keeps that array."""
        from ._arrays import measure

        region, nbytes = measure(data, True, self._core.stream)
        return self._window(nbytes, region)

    def _window(self, nbytes: int, over: _core.Region | None) -> Window:
        self._host.call(BARRIER, True)  # Ctrl-C can end this wait, and the next is then short
        memory = self._core.allocate(nbytes, True, over)
        window = Window(self._core, self._host, memory, self._windows)
        if not any(kept is self._windows for kept in self._worlds_windows):
            self._worlds_windows[:] = [*filter(None, self._worlds_windows), self._windows]
        return window

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = float) -> NDArray[Any]:
        """As np.empty(), in memory that ranks on this host read in place, which saves a copy."""
        import numpy as np

        shape = np.broadcast_shapes(shape)
        memory = self._host.allocate(math.prod(shape) * np.dtype(dtype).itemsize, False)
        return as_array(memory, dtype).reshape(shape)

    def check(self) -> None:
        """Raises the world's failure, if it has one. It moves work along."""
        self._core.check()

    def abort(self, message: str = "") -> None:
        """Fails the world: every rank's calls raise AbortedError. It ends no process."""
        self._core.abort(message.encode(errors="replace").decode().replace("\0", " "))

    def close(self) -> None:
        """Frees the communicator. Its requests still end. Close its windows first."""
        self._core.close()
        self._host.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
