"""Calls that are under way."""

from typing import NamedTuple

from . import _core


class Message(NamedTuple):
    """A message that was received or probed. It may be shorter than the array that took it."""

    source: int
    tag: int
    nbytes: int


class Request:
    """A call that is under way, and owns its arrays until it has ended.

    Any threads may wait for it, any number of times. If it is dropped, the call goes on and keeps
    its arrays alive. Waiting for one request moves all those of its world along.
    """

    __slots__ = ("_core",)

    def __init__(self, core: _core.Request) -> None:
        self._core = core

    def wait(self, timeout: float | None = None) -> Message | None:
        """Waits for the end, and gives a receive's Message. A call that failed raises its error.

        After `timeout` seconds it raises the built-in TimeoutError. That fails nothing, and neither
        does Ctrl-C: the request goes on, and can be waited for again.
        """
        if timeout is not None and not self._core.wait(timeout):
            raise TimeoutError(f"the request is still running after {timeout} s")
        received = self._core.result()
        return received and Message(*received)

    def done(self) -> bool:
        """Whether wait() would return at once. It moves work along."""
        return self._core.wait(0)

    def cancel(self) -> bool:
        """Takes back a receive that no message has matched, whose wait() then gives None.

        Returns False if it is too late, or this is no receive.
        """
        return self._core.withdraw()
