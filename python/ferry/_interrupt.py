"""Lets Ctrl-C end the few calls of Ferry's that have no non-blocking form."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def gets_signals() -> bool:
    """Whether this is the main thread. At exit it counts as ended, and can start no other."""
    main = threading.main_thread()
    return threading.current_thread() is main and main.is_alive()


def interruptibly(call: Callable[[], T], abandon: Callable[[Future[T]], None] | None = None) -> T:
    """Makes the call in another thread, which is left to it if a signal's handler raises.

    `abandon` then gets the call's future.
    """
    if not gets_signals():
        return call()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:  # noqa: BLE001 (the caller raises it)
            outcome.set_exception(error)

    thread = threading.Thread(target=run, name="ferry-call", daemon=True)
    thread.start()
    try:
        while not outcome.done():
            thread.join(0.05)  # another library's thread may have taken the signal
    except BaseException:
        if abandon:
            abandon(outcome)
        raise
    return outcome.result()
