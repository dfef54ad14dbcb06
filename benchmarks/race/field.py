"""Who races, and how each is built and started."""

import os
import re
import shutil
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))
PEERS = ["openmpi", "mpich", "openmpi5", "ucc"]
# Ferry's contestants: the header that each calls, and where its buffers are.
ENTRANTS = {
    "heap": ("ferry.h", "heap"),
    "mpi": ("mpi.h", "heap"),
    "alloc": ("ferry.h", "alloc"),
    "mpi-alloc": ("mpi.h", "alloc"),
    "window": ("ferry.h", "window"),
    "threads": ("ferry.h", "threads"),
}
UCC = "pml ucx; pml_ucx_tls any; pml_ucx_devices any; coll_ucc_enable 1; coll_ucc_priority 100"
TCP = "pml ob1; btl self,tcp; btl_tcp_if_include lo; osc ^sm,rdma,ucx"
HOSTS = "n1,n1,n2,n2,n3,n3"  # network namespaces, with TCP between them


@dataclass(frozen=True)
class Course:
    """What all contestants of a race have in common."""

    ranks: int
    link: str  # memory, tcp, hosts, or the peer that Ferry's mpi plugin runs over
    programs: Path  # the folder that theirs are built in


@dataclass(frozen=True)
class Contestant:
    name: str
    launcher: tuple[str, ...] = ()
    program: str = ""
    memory: str = "heap"
    is_ferry: bool = False
    rival: str = ""  # the same contestant from another build of Ferry


def output_of(*command: str) -> str:
    environment = {**os.environ, "OMPI_CC": "cc"}
    return subprocess.run(
        command, check=True, env=environment, stdout=subprocess.PIPE, text=True
    ).stdout


def compile_with(course: Course, header: str, compiler: str, *options: str) -> str:
    """Compiles the race unless it is up to date, with HAS_NAME for each call that is declared."""
    # Where the linker happens to put the loop that writes the inputs changes its speed by a third.
    base = [compiler, "-O3", "-falign-loops=64", "-D_GNU_SOURCE"]
    base += ["-DRACE_MPI"] if header == "mpi.h" else []
    includes = [option for option in options if option.startswith("-I")]
    seen = output_of(*base, *includes, "-E", str(HERE / "layer.h"))
    sources = sorted(HERE.glob("*.[ch]"))
    code = "".join(source.read_text(encoding="utf-8") for source in sources)
    asked = sorted(set(re.findall(r"\bHAS_((?:MPI|ferry)_\w+)", code)))
    base += [f"-DHAS_{name}" for name in asked if re.search(rf"\b{name}\s*\(", seen)]
    command = [*base, *(str(source) for source in sources if source.suffix == ".c"), *options]
    program = course.programs / f"race-{zlib.crc32(f'{command}{seen}{code}'.encode()):08x}"
    if not program.exists():
        course.programs.mkdir(parents=True, exist_ok=True)
        try:
            output_of(*command, "-lm", "-o", str(program))
        except subprocess.CalledProcessError:
            sys.exit(f"race: {compiler} cannot build the race against {header}")
    return str(program)


def mca(settings: str) -> list[str]:
    return [word for setting in settings.split("; ") for word in ("--mca", *setting.split())]


def on_hosts(launcher: str) -> list[str]:
    scripts = HERE.parent.parent / "tests" / "system" / "hosts"
    return [str(scripts / "three-hosts.sh"), str(scripts / "launch.sh"), launcher, HOSTS]


def peer(course: Course, key: str, memory: str, open_mpi_5: Path | None) -> Contestant | None:
    """MPICH cannot be told to yield, so it runs only where every rank has a core."""
    crowded = course.ranks > len(CORES)
    yielding = ["--oversubscribe", "--bind-to", "none", *mca("mpi_yield_when_idle 1")]
    open_mpi = ["--allow-run-as-root", *(yielding if crowded else ["--bind-to", "core"])]
    open_mpi += mca(TCP if course.link == "tcp" else "btl self,vader; osc sm")
    if key == "openmpi":
        name, compiler, launcher = "Open MPI", "mpicc.openmpi", ["mpirun.openmpi", *open_mpi]
    elif key == "mpich" and not crowded:
        name, compiler, launcher = "MPICH", "mpicc.mpich", ["mpirun.mpich", "-bind-to", "core"]
    elif key != "mpich" and open_mpi_5:
        name = "Open MPI 5, UCC" if key == "ucc" else "Open MPI 5"
        compiler = str(open_mpi_5 / "bin" / "mpicc")
        launcher = [str(open_mpi_5 / "bin" / "mpirun"), *open_mpi]
        if key == "ucc":  # it would log an error in each call that it leaves to Open MPI
            launcher += [*mca(UCC), "-x", "UCC_LOG_LEVEL=fatal", "-x", "UCC_TL_LOG_LEVEL=fatal"]
    else:
        return None
    if not shutil.which(compiler):
        print(f"{name} does not race: there is no {compiler}", file=sys.stderr)
        return None
    launcher += ["-n", str(course.ranks)]
    if course.link == "hosts":
        tcp = ["OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp", "OMPI_MCA_osc=pt2pt"]
        launcher = ["env", *tcp, *on_hosts("openmpi")]
    # Open MPI 5's windows on one host are shared memory, even with TCP as its only transport.
    options = ["-UHAS_MPI_Win_allocate"] if course.link == "tcp" and key != "openmpi" else []
    program = compile_with(course, "mpi.h", compiler, *options)
    return Contestant(name, tuple(launcher), program, memory)


def ferry_launcher(course: Course, build: Path, header: str) -> list[str]:
    if course.link == "hosts":
        return on_hosts("rendezvous")
    tools = build / "bin"
    start = [str(tools / "ferry-mpiexec")] if header == "mpi.h" else [str(tools / "ferry"), "run"]
    start += ["-n", str(course.ranks), "--backend"]
    if course.link == "memory":
        return [*start, "inmem"]
    if course.link == "tcp":
        return ["env", "UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", *start, "ucx"]
    as_root = ["OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"]
    return [
        "env",
        *as_root,
        "HYDRA_BINDING=core",
        *start,
        "mpi",
        "--mpirun",
        f"mpirun.{course.link}",
    ]


def entrant(course: Course, key: str, build: Path, name: str, rival: str = "") -> Contestant:
    header, memory = ENTRANTS[key]
    if header == "mpi.h":
        program = compile_with(course, header, str(build / "bin" / "ferry-mpicc"))
    else:
        options = [f"-I{build}/include", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lferry"]
        program = compile_with(course, header, "cc", *options)
    launcher = [] if memory == "threads" else ferry_launcher(course, build, header)
    return Contestant(name, tuple(launcher), program, memory, is_ferry=True, rival=rival)
