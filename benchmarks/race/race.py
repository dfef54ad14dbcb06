"""Runs Ferry and each MPI at hand in turn, and prints their times, with Ferry's worst first."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from cells import SETTINGS, START, Setting, cells_of, matches, patterns_of
from field import CORES, ENTRANTS, PEERS, Contestant, Course, entrant, output_of, peer
from results import Batch, Row, plot, row_of, summary, table, worst_first

STARTS_A_TURN = 6
TURNS_TO_TRUST = 2  # in one state of the machine
RANKS_MAX = 64

Timed = list[tuple[str, Batch]]  # a turn's batches, each with its cell


@dataclass(frozen=True)
class Clock:
    ranks: int
    milliseconds: float
    shares_cores: bool  # with a process whose time slices a median would leave out

    def run(self, who: Contestant, cells: list[str]) -> str:
        with tempfile.NamedTemporaryFile() as hop_file:
            hops = "-" if self.shares_cores or self.ranks > len(CORES) else hop_file.name
            rules = [hops, who.memory, str(self.ranks), str(self.milliseconds)]
            try:
                return output_of(*who.launcher, who.program, *rules, *cells)
            except subprocess.CalledProcessError as error:
                sys.exit(f"race: {who.name} failed with status {error.returncode}")

    def take_turn(self, turn: int, who: Contestant, cells: list[str]) -> Timed:
        batches = []
        for _ in range(STARTS_A_TURN if f"{START}:0" in cells else 0):
            start = time.perf_counter()
            self.run(who, [])
            batches.append((f"{START}:0", Batch(turn, (time.perf_counter() - start) * 1e6, (0, 0))))
        lines: dict[str, list[list[float]]] = {cell: [] for cell in cells if cell != f"{START}:0"}
        for line in self.run(who, list(lines)).splitlines() if lines else []:
            cell, *numbers = line.split() or [""]
            if cell in lines:
                lines[cell].append([float(number) for number in numbers])
        for cell, taken in lines.items():
            if not taken:
                sys.exit(f"race: {who.name} gave no time for {cell}")
            if self.shares_cores:
                spent = sum(calls * mean for calls, mean, _, _ in taken)
                batches.append((cell, Batch(turn, spent / sum(each[0] for each in taken), (0, 0))))
            else:
                batches += [(cell, Batch(turn, mean, (a, b))) for _, mean, a, b in taken]
        return batches


def read_options() -> argparse.Namespace:
    listed = "\n".join(f"  {name:14}{setting.about}" for name, setting in SETTINGS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/race",
        description=__doc__,
        epilog=f"settings:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("setting", nargs="?", choices=SETTINGS, default="heap", metavar="SETTING", help="see below")
    add("--build", type=Path, required=True, help="the build folder, if it is not build/")
    add("--no-build", action="store_true", help="take Ferry as it is built")
    add("--list", action="store_true", help="build the contestants, print the cells, time nothing")
    add("-p", "--patterns", nargs="+", metavar="NAME", help="or subjects; wildcards work")
    add("-b", "--bytes", nargs="+", type=int, dest="lengths", help="in place of the drawn lengths")
    add("--shortest", type=int, metavar="BYTES", help="that is drawn")
    add("--longest", type=int, metavar="BYTES", help="that is drawn")
    add("--seed", type=int, default=1, help="of the lengths")
    add("-n", "--ranks", type=int)
    add("--ferry", nargs="+", choices=ENTRANTS, dest="entrants", help="Ferry's contestants")
    add("--peers", nargs="*", choices=PEERS, help="with no name, Ferry races alone")
    add("--against", type=Path, metavar="BUILD", help="also race another build or install of Ferry")
    add("--open-mpi-5", type=Path, metavar="PREFIX", help="an install of it, with UCC")
    add("--turns", type=int, default=7, help="that each contestant gets")
    add("--milliseconds", type=float, help="for each cell in each turn")
    add("--seconds", type=float, default=120, help="by which further turns for unsure cells end")
    add("--svg", type=Path, metavar="FILE", help="also write a plot")
    return parser.parse_args()


def choose_setting(options: argparse.Namespace) -> Setting:
    usual = SETTINGS[options.setting]
    given = {k: v for k, v in vars(options).items() if hasattr(usual, k) and v is not None}
    setting = replace(usual, **given)
    if not 2 <= setting.ranks <= RANKS_MAX or options.turns < 1:
        sys.exit(f"race: a race needs 2 to {RANKS_MAX} ranks, and a turn")
    if any(n < 4 or n % 4 for n in setting.lengths) or not 4 <= setting.shortest <= setting.longest:
        sys.exit("race: lengths are multiples of 4 bytes, from the shortest up to the longest")
    return setting


def choose_field(options: argparse.Namespace, setting: Setting) -> list[Contestant]:
    build = options.build.resolve()
    course = Course(setting.ranks, setting.link, build / "benchmarks" / "contestants")
    memory = "alloc" if options.setting == "alloc" else "heap"
    mpis = [peer(course, key, memory, options.open_mpi_5) for key in setting.peers]
    field = [mpi for mpi in mpis if mpi]
    for key in setting.entrants:
        rival = f"Other, {key}" if options.against else ""
        if rival:
            field.append(entrant(course, key, options.against.resolve(), rival))
        field.append(entrant(course, key, build, f"Ferry, {key}", rival))
    return field


def choose_cells(
    options: argparse.Namespace, setting: Setting, field: list[Contestant]
) -> list[list[str]]:
    """For each contestant, those cells of Ferry's that its header has the calls for."""
    classic = options.setting == "classic"
    known = [[p for p in patterns_of(who) if matches(p, "classic") == classic] for who in field]
    ours = [p for who, its in zip(field, known, strict=True) if who.is_ferry for p in its]
    for wanted in setting.patterns:
        if not any(matches(pattern, wanted) for pattern in ours):
            sys.exit(f"race: Ferry's contestants have no pattern {wanted} in {options.setting}")
    chosen = [p for p in ours if any(matches(p, wanted) for wanted in setting.patterns)]
    return [
        [cell for p in its if p in chosen for cell in cells_of(p, setting, options.seed)]
        for its in known
    ]


def race(
    cells: list[str], turns: int, seconds: float, round_of: Callable[[int, list[str]], list[Timed]]
) -> list[Row]:
    """While there is time, a cell that has had too few turns in one state of the machine gets up
    to thrice as many. round_of(turn, cells) gives each contestant's batches."""
    batches: dict[str, dict[int, list[Batch]]] = {cell: {} for cell in cells}
    rows: dict[str, Row] = {}
    due, end = cells, time.monotonic() + seconds
    for turn in range(3 * turns):
        start = time.monotonic()
        timed = round_of(turn, due)
        for place, taken in enumerate(timed):
            for cell, batch in taken:
                batches[cell].setdefault(place, []).append(batch)
        if turn < turns - 1:
            continue
        for cell in due:
            rows[cell] = row_of(cell, [batches[cell].get(place, []) for place in range(len(timed))])
        due = [cell for cell in due if rows[cell].turns < min(turns, TURNS_TO_TRUST)]
        if not due or 2 * time.monotonic() - start > end:
            break
    return list(rows.values())


@contextlib.contextmanager
def busy_process() -> Iterator[None]:
    """It spins on the first core, for no longer than this process lives."""
    spin = ["sh", "-c", f"while [ -d /proc/{os.getpid()} ]; do :; done"]
    with subprocess.Popen(spin) as process:
        try:
            os.sched_setaffinity(process.pid, CORES[:1])
            yield
        finally:
            process.kill()


def main() -> None:
    options = read_options()
    setting = choose_setting(options)
    field = choose_field(options, setting)
    everyones = choose_cells(options, setting, field)
    cells = list(dict.fromkeys(cell for its in everyones for cell in its))
    if not cells:
        sys.exit("race: those patterns have no such lengths")
    if options.list:
        print("\n".join(cells))
        return
    clock = Clock(setting.ranks, setting.milliseconds, shares_cores=options.setting == "busy")

    def round_of(turn: int, due: list[str]) -> list[Timed]:
        if sys.stderr.isatty():
            print(f"turn {turn + 1}: {len(due)} cells", file=sys.stderr)
        return [
            clock.take_turn(turn, who, [cell for cell in due if cell in its])
            for who, its in zip(field, everyones, strict=True)
        ]

    with busy_process() if clock.shares_cores else contextlib.nullcontext():
        rows = worst_first(field, race(cells, options.turns, options.seconds, round_of))
    if unsure := sum(row.turns < TURNS_TO_TRUST for row in rows):
        print(f"{unsure} of {len(rows)} cells need more --turns to be trusted", file=sys.stderr)
    print(table(field, rows), summary(field, rows), sep="\n\n")
    if options.svg:
        options.svg.write_text(plot(field, rows), encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except (subprocess.SubprocessError, OSError) as error:
        sys.exit(f"race: {error}")
