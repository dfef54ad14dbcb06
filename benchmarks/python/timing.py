"""Times two libraries' forms of a call in turns, and prints them side by side."""

import statistics
import time
from collections.abc import Callable, Sequence

Call = Callable[[], object]


def compare(
    calls: Sequence[Call],
    slowest: Callable[[float], float],
    seconds: float,
    finish: Call = lambda: None,
) -> list[float]:
    """Each call's median over five turns, in µs. `slowest` gives the largest of the ranks' values,
    and `finish` waits for calls that were only enqueued."""

    def run(call: Call, repeats: int) -> float:
        slowest(0)
        started = time.perf_counter()
        for _ in range(repeats):
            call()
        finish()
        return slowest(time.perf_counter() - started) / repeats

    repeats = []
    for call in calls:
        run(call, 1)
        repeats.append(max(2, int(seconds / 5 / run(call, 3))))
    turns = [[run(call, count) for call, count in zip(calls, repeats)] for _ in range(5)]
    return [1e6 * statistics.median(times) for times in zip(*turns)]


def heading(rival: str) -> str:
    return f"{'call':<24}{'bytes':>10}{'ferry µs':>12}{rival + ' µs':>12}{'ratio':>8}"


def row(name: str, size: object, times: Sequence[float]) -> str:
    return f"{name:<24}{size:>10}{times[0]:>12.2f}{times[1]:>12.2f}{times[1] / times[0]:>8.1f}"
