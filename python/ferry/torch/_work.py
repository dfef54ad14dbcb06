"""PyTorch's Work over Ferry's requests, and the threads that complete its futures."""

from __future__ import annotations

import contextlib
import itertools
import queue
import threading
import time
from collections.abc import Sequence
from datetime import timedelta

import torch
import torch.distributed as dist

from .. import _core
from .._errors import Error

Copies = list[tuple[torch.Tensor, torch.Tensor]]  # to and from
_this_thread = threading.local()


def make_copies(copies: Copies) -> None:
    with torch.inference_mode():  # which may write to any tensor, from any thread
        for target, source in copies:
            target.copy_(source)


class Work(dist.Work):
    """Requests, and the copies into the caller's tensors that follow them."""

    def __init__(
        self,
        requests: list[_core.Request],
        outputs: list[torch.Tensor],
        copies: Copies,
        stream: torch.cuda.Stream | None,
        outstanding: Outstanding | None,
        after: Sequence[Work] = (),
    ) -> None:
        super().__init__()
        self._requests: list[_core.Request] = requests
        for earlier in after:
            self._requests += earlier._requests
        self._after, self._outputs, self._copies = after, outputs, copies
        self._stream, self._outstanding = stream, outstanding
        self._event: torch.cuda.Event | None = None
        self._future: torch.futures.Future | None = None
        self._lock = threading.Lock()

    def has_ended(self) -> bool:
        return all(request.wait(0) for request in self._requests)

    def finish(self) -> None:
        """Waits for the requests and makes the copies. Any threads may, any number of times."""
        for request in self._requests:
            request.result()
        for earlier in self._after:
            earlier.finish()
        with self._lock:
            if self._stream is not None and self._event is None:
                with torch.cuda.stream(self._stream):
                    make_copies(self._copies)
                self._event = self._stream.record_event()
            elif self._copies:
                make_copies(self._copies)
            self._copies = []
        if self._outstanding:
            self._outstanding.discard(self)

    def wait(self, timeout: timedelta | None = None) -> bool:
        if timeout:
            deadline = time.monotonic() + timeout.total_seconds()
            for request in self._requests:
                if not request.wait(max(0, deadline - time.monotonic())):
                    raise dist.DistBackendError(f"the work timed out after {timeout}, and goes on")
        self.finish()
        if self._stream is not None:
            torch.cuda.current_stream(self._stream.device).wait_event(self._event)
        return True

    def synchronize(self) -> None:
        self.wait()

    def finish_if_ended(self) -> bool:
        if not self.has_ended():
            return False
        with contextlib.suppress(Error):  # wait() raises it
            self.finish()
        return True

    def is_completed(self) -> bool:
        return self.finish_if_ended() and (self._event is None or bool(self._event.query()))

    def result(self) -> list[torch.Tensor]:
        return self._outputs

    def source_rank(self) -> int:
        received = self._requests[0].result()
        if received is None:
            raise ValueError("only a receive has a source rank")
        return received[0]

    _source_rank = source_rank

    def _await_outputs(self, _: object) -> list[torch.Tensor]:
        self.wait()
        return self._outputs

    def get_future(self) -> torch.futures.Future:
        """DDP waits for this alone, so another thread must wait for the work.

        Only an exception in a callback makes a future fail for C++ too, so the work ends in one.
        """
        if self._future is not None:
            return self._future
        trigger = torch.futures.Future(devices=[self._stream.device] if self._stream else None)
        self._future = trigger.then(self._await_outputs)
        # A callback that starts a collective may block on its future, as PowerSGD's do.
        if getattr(_this_thread, "completes", False) or self.has_ended():
            trigger.set_result(None)
        elif self._outstanding:
            self._outstanding.complete(trigger)
        else:  # a message, which may end in any order
            threading.Thread(target=trigger.set_result, args=[None], daemon=True).start()
        return self._future


class Outstanding:
    """A group's collectives that nobody may be waiting for."""

    def __init__(self) -> None:
        self._works: dict[Work, None] = {}
        self._triggers: queue.SimpleQueue[torch.futures.Future | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def add(self, work: Work) -> None:
        """It also finishes the oldest that have ended, which the program may have dropped."""
        with self._lock:
            oldest = list(itertools.islice(self._works, 2))
            self._works[work] = None
        for earlier in oldest:
            earlier.finish_if_ended()

    def discard(self, work: Work) -> None:
        with self._lock:
            self._works.pop(work, None)

    def all(self) -> list[Work]:
        with self._lock:
            return list(self._works)

    def complete(self, trigger: torch.futures.Future) -> None:
        """Has the group's thread run the future's callbacks, after those of earlier ones."""
        with self._lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="ferry-futures", daemon=True)
                self._thread.start()
        self._triggers.put(trigger)

    def _run(self) -> None:
        _this_thread.completes = True
        while (trigger := self._triggers.get()) is not None:
            trigger.set_result(None)
            del trigger

    def close(self) -> None:
        for work in self.all():
            with contextlib.suppress(Error):
                work.finish()
        self._works.clear()
        if self._thread and self._thread is not threading.current_thread():
            self._triggers.put(None)
            self._thread.join()
