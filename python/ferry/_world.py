"""Starting and ending worlds, of processes or of threads."""

import atexit
import contextlib
import os
import re
import sys
import threading
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TypeAlias, TypeVar

from . import _core
from ._communicator import Communicator
from ._errors import AbortedError, ArgumentError, ConfigError
from ._interrupt import gets_signals, interruptibly

T = TypeVar("T")
Settings: TypeAlias = Mapping[str, str | int | float | bool | os.PathLike[str]]

_open_worlds: dict["World", None] = {}
os.register_at_fork(after_in_child=_open_worlds.clear)


class World(Communicator):
    """The communicator of all ranks, from init(). It is closed at exit, if not before.

    An exception that leaves its `with` block, or ends the program, aborts it: the other ranks raise
    AbortedError with that exception's text. The block also covers the worlds that follow this one.

    `generation` counts the job's earlier worlds, and `old_ranks` has each rank's number in the one
    before, or None.
    """

    def __init__(self, core: _core.Comm) -> None:
        super().__init__(core, core, [])
        self.generation, old_ranks = core.lineage()
        self.old_ranks = [rank if rank >= 0 else None for rank in old_ranks]
        self._next: World | None = None
        _open_worlds[self] = None

    def shrink(self) -> "World":
        """Collective over the ranks that are left: closes this world, and returns theirs.

        A rank that was given up, or is in a minority, raises PeerLostError.
        """
        return self._go_on(0, 0, None, None)

    def grow(
        self, size: int, seconds: float, *, address: str | None = None, secret: str | None = None
    ) -> "World":
        """As shrink(), and admits newcomers until there are `size` ranks or `seconds` have passed.

        They give init() the same address and secret, or are those of `ferry run --respawn`.
        """
        if size < 1:
            raise ArgumentError(f"grow: a world cannot have {size} ranks")
        return self._go_on(size, seconds, address, secret)

    def _go_on(self, size: int, seconds: float, address: str | None, secret: str | None) -> "World":
        def abandon(started: Future[_core.Comm]) -> None:
            self.abort("it was interrupted")
            started.add_done_callback(_discard)

        watched = not gets_signals()
        self._next = World(
            interruptibly(lambda: self._core.go_on(size, seconds, address, secret, watched), abandon)
        )
        self.close()
        return self._next

    def close(self) -> None:
        """Ends this rank's part, after its sends and collectives. Unmatched receives are dropped."""
        try:
            del _open_worlds[self]
        except KeyError:  # it is closed, or this is a forked child, which must leave it alone
            return
        interruptibly(self._core.close)
        self._worlds_windows.clear()

    def _latest(self) -> "World":
        world = self
        while world._next is not None:
            world = world._next
        return world

    def _abort_for(self, error: BaseException | None) -> None:
        if error is not None and not (isinstance(error, SystemExit) and not error.code):
            self._latest().abort(f"{type(error).__name__}: {error}".removesuffix(": "))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._abort_for(error)
        self._latest().close()


def abort_if_crashed() -> None:
    """At exit: aborts the open worlds if an exception ended the program."""
    if not hasattr(sys, "ps1"):
        for world in list(_open_worlds):
            world._abort_for(getattr(sys, "last_value", None))


@atexit.register
def _close_all() -> None:
    abort_if_crashed()
    with contextlib.ExitStack() as closing:
        for world in list(_open_worlds):
            closing.callback(world.close)


def _line(name: str, value: object) -> str:
    text = ("on" if value else "off") if isinstance(value, bool) else str(value)
    quote = "'" if '"' in text else '"'
    if not re.fullmatch(r"[\w.-]+", name) or re.search(f"[{quote}\r\n\0]", text):
        raise ConfigError(f"a setting cannot be {name!r} = {text!r}")
    return f"{name} = {quote}{text}{quote}\n"


def _discard(started: Future[_core.Comm]) -> None:
    if not started.exception():
        started.result().abort("it was interrupted")
        started.result().close()


def init(
    settings: Settings | None = None,
    *,
    rank: int = 0,
    size: int = 0,
    group: str | None = None,
    exchange: Callable[[bytes], bytes] | None = None,
    address: str | None = None,
    secret: str | None = None,
) -> World:
    """Collective: makes a world of the ranks that the launcher started, or else of one.

    `settings`, such as {"backend": "ucx", "timeout": "30s"}, override files and the environment.
    With `rank` and `size`, the ranks are the threads that pass the same `group`, or whoever
    `exchange` reaches: it takes this rank's bytes, and returns all ranks' joined in order.
    With `address` and `secret`, this process joins the running job that gives them to grow().
    """
    lines = "".join(_line(name, value) for name, value in (settings or {}).items())
    in_own_thread = not gets_signals()
    core = interruptibly(
        lambda: _core.init(lines, rank, size, group, exchange, address, secret, in_own_thread),
        lambda started: started.add_done_callback(_discard),
    )
    return World(core)


def run_threads(size: int, body: Callable[[World], T], settings: Settings | None = None) -> list[T]:
    """Runs `body` in `size` threads that form one world, and returns their results in rank order.

    An exception in one aborts the others, and is raised here.
    """
    if size < 1:
        raise ValueError(f"a world cannot have {size} ranks")
    group = uuid.uuid4().hex
    results: dict[int, T] = {}
    errors: list[BaseException] = []
    worlds: list[World] = []
    interrupted = threading.Event()

    def run(rank: int) -> None:
        try:
            with init(settings, rank=rank, size=size, group=group) as world:
                worlds.append(world)
                if interrupted.is_set():
                    raise KeyboardInterrupt
                results[rank] = body(world)
        except BaseException as error:  # noqa: BLE001 (the caller raises it)
            errors.append(error)

    threads = [threading.Thread(target=run, args=[r], name=f"rank {r}") for r in range(size)]
    for thread in threads:
        thread.start()
    try:
        for thread in threads:
            while thread.is_alive():
                thread.join(0.05)
    except BaseException as error:
        interrupted.set()
        for world in worlds:
            world._abort_for(error)
        raise
    if errors:
        raise min(errors, key=lambda error: isinstance(error, AbortedError))
    return [results[rank] for rank in range(size)]
