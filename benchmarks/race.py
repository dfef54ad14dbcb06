"""Runs Ferry and each MPI at hand in turn, and prints their times side by side."""

import argparse
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

CALLS = ["pingpong", "allreduce", "iallreduce", "bcast", "allgather", "gather"]
SIZES = [8, 1 << 10, 1 << 16, 1 << 20, 1 << 24]
MEMORIES = ["heap", "window", "threads"]
LIKE_HOPS = 1.4  # hops that differ by a larger factor come from different states of the machine

Cell = tuple[str, int]


@dataclass(frozen=True)
class Contestant:
    name: str
    command: list[str]
    memory: str = "heap"
    is_ferry: bool = False


@dataclass(frozen=True)
class Batch:
    microseconds: float
    hops: tuple[float, float]


def ferry_contestants(build: Path, ranks: int, memories: list[str]) -> list[Contestant]:
    program = [str(build / "benchmarks" / "race")]
    launcher = [str(build / "bin" / "ferry"), "run", "-n", str(ranks), "--backend", "inmem"]
    return [
        Contestant(f"Ferry, {memory}", program if memory == "threads" else launcher + program, memory, True)
        for memory in memories
    ]


def mpi_contestants(build: Path, ranks: int) -> list[Contestant]:
    """MPICH cannot be told to yield, so it runs only where every rank has a core."""
    crowded = ranks > len(os.sched_getaffinity(0))
    yielding = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    known = [("Open MPI", "openmpi", ["--allow-run-as-root", *(yielding if crowded else ["--bind-to", "core"])])]
    if not crowded:
        known.append(("MPICH", "mpich", ["-bind-to", "core"]))

    found = []
    for name, suffix, options in known:
        if not shutil.which(f"mpicc.{suffix}"):
            print(f"{name} does not race: there is no mpicc.{suffix}", file=sys.stderr)
            continue
        program = str(build / "benchmarks" / f"race-{suffix}")
        source = str(Path(__file__).with_name("race.c"))
        subprocess.run([f"mpicc.{suffix}", "-O3", "-DRACE_MPI", source, "-o", program], check=True)
        found.append(Contestant(name, [f"mpirun.{suffix}", *options, "-n", str(ranks), program]))
    return found


def take_turn(who: Contestant, cells: list[Cell], ranks: int, milliseconds: int) -> list[tuple[Cell, Batch]]:
    with tempfile.NamedTemporaryFile() as hop_file:
        arguments = [hop_file.name, who.memory, str(ranks), str(milliseconds)]
        arguments += [f"{call}:{size}" for call, size in cells]
        done = subprocess.run(who.command + arguments, check=True, stdout=subprocess.PIPE, text=True, timeout=600)
    rows = [line.split() for line in done.stdout.splitlines()]
    return [((row[0], int(row[1])), Batch(float(row[2]), (float(row[3]), float(row[4])))) for row in rows]


def with_hop(batches: list[Batch], hop: float) -> list[float]:
    return [b.microseconds for b in batches if all(hop / LIKE_HOPS <= h <= hop * LIKE_HOPS for h in b.hops)]


def common_hop(everyones: list[list[Batch]]) -> float:
    """The state of the machine in which even the contestant with the fewest batches has the most."""
    hops = {round(batch.hops[0], 2) for batches in everyones for batch in batches}
    return max(sorted(hops), key=lambda hop: min(len(with_hop(batches, hop)) for batches in everyones))


def size_text(size: int) -> str:
    for unit, name in ((1 << 20, "MiB"), (1 << 10, "KiB")):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def figure(value: float) -> str:
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def print_table(field: list[Contestant], cells: list[Cell], results: dict[tuple[str, Cell], list[Batch]]) -> None:
    """Ferry's times come with the fastest MPI's time over them."""
    print("| µs | hop | " + " | ".join(who.name for who in field) + " |")
    print("|---" * (len(field) + 2) + "|")
    ratios: dict[str, list[float]] = defaultdict(list)
    for cell in cells:
        hop = common_hop([results[who.name, cell] for who in field])
        samples = [with_hop(results[who.name, cell], hop) for who in field]
        if not all(samples):
            print(f"{cell} is left out: the machine was never in one state for all", file=sys.stderr)
            continue
        times = [statistics.median(each) for each in samples]
        best = min((time for who, time in zip(field, times) if not who.is_ferry), default=None)
        texts = [figure(time) for time in times]
        for column, who in enumerate(field):
            if who.is_ferry and best:
                ratios[who.name].append(best / times[column])
                texts[column] += f" ({best / times[column]:.2f}×)"
        print(f"| {cell[0]} {size_text(cell[1])} | {f'{hop:.2f}' if hop else ''} | " + " | ".join(texts) + " |")
    means = [f"{statistics.geometric_mean(ratios[who.name]):.2f}×" if ratios[who.name] else "" for who in field]
    print("| geometric mean | | " + " | ".join(means) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/race", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("-n", "--ranks", type=int, default=2)
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=CALLS)
    parser.add_argument("--bytes", nargs="+", type=int, default=SIZES, help="of a rank's share; multiples of 4")
    parser.add_argument("--memory", nargs="+", choices=MEMORIES, default=MEMORIES)
    parser.add_argument("--turns", type=int, default=5, help="that each contestant gets")
    parser.add_argument("--milliseconds", type=int, default=60, help="for each cell in each turn")
    parser.add_argument("--alone", action="store_true", help="leave the MPIs out")
    options = parser.parse_args()
    if options.ranks < 2 or options.turns < 1 or any(size < 4 or size % 4 for size in options.bytes):
        parser.error("a race needs 2 ranks or more, a turn or more, and sizes that are multiples of 4")

    cells = [(call, size) for call in options.calls for size in options.bytes]
    field = [] if options.alone else mpi_contestants(options.build, options.ranks)
    field += ferry_contestants(options.build, options.ranks, options.memory)
    results: dict[tuple[str, Cell], list[Batch]] = defaultdict(list)
    for turn in range(options.turns):
        for who in field:
            if sys.stderr.isatty():
                print(f"turn {turn + 1} of {options.turns}: {who.name}", file=sys.stderr)
            for cell, batch in take_turn(who, cells, options.ranks, options.milliseconds):
                results[who.name, cell].append(batch)
    print_table(field, cells, results)


if __name__ == "__main__":
    try:
        main()
    except subprocess.SubprocessError as error:
        sys.exit(f"race: {error}")
