"""The settings that can be raced, and the cells of each: a cell is SUBJECT/PATTERN:BYTES."""

import random
from dataclasses import dataclass
from fnmatch import fnmatchcase

from field import CORES, PEERS, Contestant, output_of

START = "classic/start"  # a whole job that only meets, which is timed from outside


@dataclass(frozen=True)
class Setting:
    about: str
    entrants: tuple[str, ...] = ("heap", "mpi")
    peers: tuple[str, ...] = tuple(PEERS)
    patterns: tuple[str, ...] = ("messages", "collectives", "communicators", "windows")
    ranks: int = 2
    link: str = "memory"
    shortest: int = 24
    longest: int = 3_000_000
    lengths: tuple[int, ...] = ()  # in place of those that are drawn
    milliseconds: float = 3


SETTINGS = {
    "heap": Setting("two processes on one host, with buffers on the heap"),
    "alloc": Setting("the same, from ferry_alloc or MPI_Alloc_mem", ("alloc", "mpi-alloc")),
    "crowded": Setting("three ranks a core", ranks=3 * len(CORES), longest=240_000, milliseconds=5),
    "tcp": Setting("ucx against Open MPI, over TCP", peers=("openmpi", "openmpi5"), link="tcp"),
    "over-openmpi": Setting("the mpi plugin against it", peers=("openmpi",), link="openmpi"),
    "over-mpich": Setting("the mpi plugin against it", peers=("mpich",), link="mpich"),
    "busy": Setting(
        "beside one busy process",
        patterns=("pingpong", "halo", "master", "barrier", "bcast", "allreduce", "alltoallv"),
        milliseconds=50,
    ),
    "classic": Setting(
        "six bare calls; also sgd, 54 allreduces at once, and start, a job that only meets",
        entrants=("heap", "window", "threads"),
        patterns=("pingpong", "allreduce", "iallreduce", "bcast", "allgather", "gather"),
        lengths=(8, 1 << 10, 1 << 16, 1 << 20, 1 << 24),
        milliseconds=20,
    ),
    "datatypes": Setting(
        "derived datatypes, and persistent requests beside plain ones",
        entrants=("mpi",),
        patterns=("datatypes", "halo", "halo-persistent"),
        shortest=1 << 10,
        longest=1 << 24,
        milliseconds=10,
    ),
    "hosts": Setting(
        "three simulated hosts of two ranks; needs root",
        entrants=("heap",),
        peers=("openmpi",),
        ranks=6,
        link="hosts",
        longest=240_000,
    ),
}


@dataclass(frozen=True)
class Pattern:
    name: str
    lengths: int  # how many to draw
    longest: int  # or 0 for the setting's


def patterns_of(who: Contestant) -> list[Pattern]:
    lines = [line.split() for line in output_of(who.program, "list").splitlines()]
    listed = [Pattern(name, int(lengths), int(longest)) for name, lengths, longest in lines]
    return [*listed, Pattern(START, 0, 0)]


def matches(pattern: Pattern, wanted: str) -> bool:
    """By its subject or its own name, with the shell's wildcards."""
    return any(fnmatchcase(part, wanted) for part in pattern.name.split("/"))


def draw_lengths(pattern: Pattern, setting: Setting, seed: int) -> list[int]:
    """One from each of equal bands on a logarithmic scale, and never a power of two.

    Variants such as halo and halo-overlap draw the same, whatever else is in the race."""
    family = pattern.name.partition("/")[2].partition("-")[0]
    chance = random.Random(f"{seed} {family}")
    span = min(pattern.longest or setting.longest, setting.longest) / setting.shortest
    places = [(band + chance.random()) / pattern.lengths for band in range(pattern.lengths)]
    counts = [int(setting.shortest * span**place) // 4 for place in places]
    return [4 * (count + (count.bit_count() == 1)) for count in counts]


def cells_of(pattern: Pattern, setting: Setting, seed: int) -> list[str]:
    given = [length for length in setting.lengths if length <= (pattern.longest or length)]
    lengths = given if setting.lengths else draw_lengths(pattern, setting, seed)
    return [f"{pattern.name}:{length}" for length in (lengths if pattern.lengths else [0])]
