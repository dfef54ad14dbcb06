"""Who races, and how each is started."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
UCC = "pml ucx, pml_ucx_tls any, pml_ucx_devices any, coll_ucc_enable 1, coll_ucc_priority 100"


@dataclass(frozen=True)
class Contestant:
    name: str
    command: list[str]
    memory: str = "heap"
    is_ferry: bool = False


@dataclass(frozen=True)
class Mpi:
    name: str
    launcher: list[str]
    program: str


def mca(settings: str) -> list[str]:
    return [word for setting in settings.split(", ") for word in ("--mca", *setting.split())]


def ferry_program(build: Path) -> str:
    return str(build / "benchmarks" / "race")


def compile_with(compiler: str, program: Path) -> str:
    command = [compiler, "-O3", "-DRACE_MPI", str(HERE / "race.c"), "-lm", "-o", str(program)]
    subprocess.run(command, check=True, env={**os.environ, "OMPI_CC": "cc"})
    return str(program)


def find_mpis(build: Path, ranks: int, open_mpi_5: Path | None) -> list[Mpi]:
    """MPICH cannot be told to yield, so it runs only where every rank has a core."""
    crowded = ranks > len(os.sched_getaffinity(0))
    yielding = ["--oversubscribe", "--bind-to", "none", *mca("mpi_yield_when_idle 1")]
    open_mpi = ["--allow-run-as-root", *(yielding if crowded else ["--bind-to", "core"])]
    known = [("Open MPI", "mpicc.openmpi", ["mpirun.openmpi", *open_mpi])]
    if not crowded:
        known.append(("MPICH", "mpicc.mpich", ["mpirun.mpich", "-bind-to", "core"]))
    if open_mpi_5:
        compiler, launcher = (str(open_mpi_5 / "bin" / name) for name in ("mpicc", "mpirun"))
        known.append(("Open MPI 5", compiler, [launcher, *open_mpi]))
        known.append(("Open MPI 5, UCC", compiler, [launcher, *open_mpi, *mca(UCC)]))

    found = []
    for number, (name, compiler, command) in enumerate(known):
        if shutil.which(compiler):
            program = compile_with(compiler, build / "benchmarks" / f"race-mpi-{number}")
            found.append(Mpi(name, [*command, "-n", str(ranks)], program))
        else:
            print(f"{name} does not race: there is no {compiler}", file=sys.stderr)
    return found


def on_one_host(build: Path, ranks: int, memories: list[str], mpis: list[Mpi]) -> list[Contestant]:
    launcher = [str(build / "bin" / "ferry"), "run", "-n", str(ranks), "--backend", "inmem"]
    field = [Contestant(mpi.name, [*mpi.launcher, mpi.program]) for mpi in mpis]
    for memory in memories:
        command = [*([] if memory == "threads" else launcher), ferry_program(build)]
        field.append(Contestant(f"Ferry, {memory}", command, memory, is_ferry=True))
    return field


def over_mpi(build: Path, mpi: Mpi) -> list[Contestant]:
    field = [Contestant(mpi.name, [*mpi.launcher, mpi.program])]
    for name, blocking in (("Ferry over it", "off"), ("with mpi.blocking", "on")):
        settings = ["env", "FERRY_BACKEND=mpi", f"FERRY_MPI_BLOCKING={blocking}"]
        command = [*settings, *mpi.launcher, ferry_program(build)]
        field.append(Contestant(name, command, is_ferry=True))
    return field


def on_three_hosts(build: Path, mpi: Mpi) -> list[Contestant]:
    """Network namespaces with two ranks each, and TCP between them."""
    scripts = HERE.parent.parent / "tests" / "hosts"
    launch = [str(scripts / "three-hosts.sh"), str(scripts / "launch.sh")]
    hosts = "n1,n1,n2,n2,n3,n3"
    tcp = ["env", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp"]
    return [
        Contestant(mpi.name, [*tcp, *launch, "openmpi", hosts, mpi.program]),
        Contestant("Ferry", [*launch, "rendezvous", hosts, ferry_program(build)], is_ferry=True),
    ]
