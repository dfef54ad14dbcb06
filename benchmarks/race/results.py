"""Turns the batches of a race into a table and a plot."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from xml.sax.saxutils import escape

from field import Contestant

LIKE_HOPS = 1.4  # hops that differ by a larger factor come from different states of the machine


@dataclass(frozen=True)
class Batch:
    turn: int
    microseconds: float
    hops: tuple[float, float]


@dataclass(frozen=True)
class Row:
    label: str
    hop: float
    times: list[float | None]  # one for each contestant; None where it lacks the calls
    turns: int  # the fewest that any of them rests on, or 0 if they had no state in common


def with_hop(batches: list[Batch], hop: float) -> list[Batch]:
    low, high = hop / LIKE_HOPS, hop * LIKE_HOPS
    return [batch for batch in batches if all(low <= h <= high for h in batch.hops)]


def medians_of_turns(batches: list[Batch]) -> list[float]:
    """A turn's batches share its processes and pages, and a fast turn has more: it counts once."""
    turns: dict[int, list[float]] = defaultdict(list)
    for batch in batches:
        turns[batch.turn].append(batch.microseconds)
    return [statistics.median(times) for times in turns.values()]


def label_of(cell: str) -> str:
    call, _, text = cell.rpartition("/")[2].partition(":")
    size = int(text or 0)
    for unit, name in ((1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")):
        if size > 0 and size % unit == 0:
            return f"{call} {size // unit:,} {name}"
    return call


def row_of(cell: str, everyones: list[list[Batch]]) -> Row:
    """From the state of the machine in which the contestant with the fewest turns has most."""

    def evidence(hop: float) -> tuple[int, int]:
        like = [with_hop(batches, hop) for batches in everyones if batches]
        return min((len({batch.turn for batch in each}), len(each)) for each in like)

    hops = sorted({round(batch.hops[0], 2) for batches in everyones for batch in batches})
    hop = max(hops, key=evidence)
    turns, _ = evidence(hop)
    like = [with_hop(batches, hop) for batches in everyones] if turns else everyones
    typical = statistics.median(batch.hops[0] for each in like for batch in each)
    times = [statistics.median(medians_of_turns(each)) if each else None for each in like]
    return Row(label_of(cell), typical, times, turns)


def ratio_to(rivals: list[int], row: Row, column: int) -> float | None:
    """The fastest rival's time over a contestant's."""
    times = [time for rival in rivals if (time := row.times[rival])]
    return min(times) / mine if times and (mine := row.times[column]) else None


def other_build(field: list[Contestant], column: int) -> list[int]:
    return [place for place, who in enumerate(field) if who.name == field[column].rival]


def peers(field: list[Contestant]) -> list[int]:
    return [place for place, who in enumerate(field) if not who.is_ferry]


def speed_up(field: list[Contestant], row: Row, column: int) -> float | None:
    """Of one of Ferry's contestants over the MPIs, or with none of those, over the other build."""
    rivals = peers(field) or other_build(field, column)
    return ratio_to(rivals, row, column) if field[column].is_ferry else None


def worst_first(field: list[Contestant], rows: list[Row]) -> list[Row]:
    others = {who.rival for who in field}
    ours = [column for column, who in enumerate(field) if who.name not in others]

    def worst(row: Row) -> float:
        return min((speed_up(field, row, column) or math.inf) for column in ours)

    return sorted(rows, key=worst)


def figure(value: float | None) -> str:
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}" if value else ""


def times_as_fast(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio >= 0.1 else f"{ratio:.2g}×"


def markdown(head: list[str], body: list[list[str]]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *body]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def table(field: list[Contestant], rows: list[Row]) -> str:
    lines = []
    for row in rows:
        ratios = [speed_up(field, row, column) for column in range(len(field))]
        texts = [
            figure(time) + (f" ({times_as_fast(ratio)})" if ratio else "")
            for time, ratio in zip(row.times, ratios, strict=True)
        ]
        hop = f"{row.hop:.2f}" if row.hop else ""
        lines.append([row.label, hop if row.turns else "mixed", *texts])
    return markdown(["µs", "hop", *(who.name for who in field)], lines)


def summary(field: list[Contestant], rows: list[Row]) -> str:
    lines = []
    for column, who in enumerate(field):
        contests = {"the fastest MPI": peers(field), who.rival: other_build(field, column)}
        for name, rivals in contests.items():
            cells = [(r, row.label) for row in rows if (r := ratio_to(rivals, row, column))]
            if who.is_ferry and cells:
                ratios = [ratio for ratio, _ in cells]
                counts = [str(len(ratios)), str(sum(ratio < 1 for ratio in ratios))]
                mean = times_as_fast(statistics.geometric_mean(ratios))
                worst = f"{times_as_fast(min(ratios))} ({min(cells)[1]})"
                lines.append([who.name, name, *counts, mean, worst])
    head = ["Contestant", "Against", "Cells", "Under 1", "Geometric mean", "Worst cell"]
    return markdown(head, lines) if lines else ""


def plot(field: list[Contestant], rows: list[Row]) -> str:
    """A dot for each speed-up, on a logarithmic scale."""
    colors = ["#0072b2", "#d55e00", "#009e73"]
    ours = [column for column, who in enumerate(field) if who.is_ferry]
    top, step, width = 64, 15, 640
    bottom = top + step * len(rows)

    def x_of(ratio: float) -> str:
        return f"{240 + 95 * min(max(math.log2(ratio), -1), 4):.1f}"

    size = f'width="{width}" height="{bottom + 30}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20" font-size="14">Times as fast as the fastest MPI</text>',
    ]
    for tick in (0.5, 1, 2, 4, 8, 16):
        color = "black" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x_of(tick)} {top - 10}V{bottom}" stroke="{color}"/>')
        parts.append(
            f'<text x="{x_of(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}×</text>'
        )
    for place, column in enumerate(ours):
        color, x = colors[place % len(colors)], 150 + 130 * place
        parts.append(f'<circle cx="{x}" cy="38" r="4" fill="{color}"/>')
        parts.append(f'<text x="{x + 8}" y="42">{escape(field[column].name)}</text>')
        for number, row in enumerate(rows):
            if ratio := speed_up(field, row, column):
                y = top + step * number
                parts.append(f'<circle cx="{x_of(ratio)}" cy="{y}" r="4" fill="{color}"/>')
    for number, row in enumerate(rows):
        parts.append(f'<text x="10" y="{top + step * number + 4}">{escape(row.label)}</text>')
    return "\n".join([*parts, "</svg>", ""])
