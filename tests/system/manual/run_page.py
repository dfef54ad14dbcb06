"""Runs the code blocks of one page of the manual in order, as a reader would.

    run_page.py PAGE BUILD_FOLDER PREFIX    all but those that are on=python, on that install
    run_page.py PAGE                        those that are on=python, on the wheel in PATH

The reader's folder looks like the checkout, with build/ in it. Ferry is installed in ~/ferry, and
its commands are in PATH. The README's program is there as sum.c and ./sum.
The words after a block's language say how the block is run:

    ```sh                Each command must succeed. Every block has a shell of its own.
    ```sh status=N       The last command must exit with N.
    ```sh on=cluster     On the launch host of the simulated n1, n2 and n3, with ssh and Slurm.
    ```sh on=gpu         On the stand-ins for CUDA's driver and for NCCL.
    ```sh on=python      In scripts/test-python, beside the wheel, PyTorch and mpi4py.
    ```sh on=checkout    In a checkout where nothing is built or installed yet.
    ```sh by=FILE        Too slow to run twice: FILE is part of CI, and runs each of these programs.
    ```text              The last sh block printed each of these lines. "..." stands for any text.
    ```text varies       The same, with any numbers.
    ```c file=NAME       Is added to that file, which a later sh block must use. Any language.
    ```c in=FRAME        Statements. They are put into frames/FRAME.c, which runs on 4 ranks.
    ```c from=PATH       Is quoted from that file. "..." on a line stands for any lines.
    ```diagram           Is a picture.

Any other block, an indented one too, is an error.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
HOSTS = HERE.parent / "hosts"
PLACES = ("here", "cluster", "gpu", "python", "checkout")
BLOCK_SECONDS = 200
SKIPPED = 77


class Failure(Exception):
    pass


@dataclass
class Block:
    line: int
    language: str
    options: dict[str, str]
    text: str = ""


def read_blocks(page):
    blocks, block, indent, after_blank = [], None, "", True
    for number, line in enumerate(page.read_text().splitlines(keepends=True), 1):
        fence = re.match(r"( *)```(\S*)(.*)", line)
        if block and fence:
            block = None
        elif block:
            block.text += line.removeprefix(indent)
        elif fence:
            indent = fence[1]
            options = dict(word.partition("=")[::2] for word in fence[3].split())
            blocks.append(block := Block(number, fence[2], options))
        elif after_blank and line.startswith(("    ", "\t")) and line.strip():
            blocks.append(Block(number, "indented", {}))
        after_blank = not line.strip()
    return blocks


def contains(whole, part, any_numbers=False):
    """Whether `part` is in `whole`, whatever the spacing, with "..." for any text."""
    pattern = r".*?".join(re.escape(" ".join(piece.split())) for piece in part.split("..."))
    if any_numbers:
        pattern = re.sub(r"\d+(\\\.\d+)?", lambda _: r"[\d.]+", pattern)
    return re.search(rf"(?<!\w){pattern}(?!\w)", " ".join(whole.split())) is not None


def compiling(program):
    return (f"cc -Wall -Werror -Wno-unused {program}.c -o {program} -I ~/ferry/include "
            "-L ~/ferry/lib -Wl,-rpath,$HOME/ferry/lib -lferry")


def copy_checkout(folder):
    def built(parent, names):
        return [name for name in names if Path(parent) == ROOT and name.startswith(("build", ".git"))]

    shutil.copytree(ROOT, folder, symlinks=True, ignore=built)


class Reader:
    """Follows a page, in a home folder of their own."""

    def __init__(self, home, build, prefix):
        self.home, self.build, self.folder = home, build, home / "work"
        self.output = None  # of the last sh block, if it ran
        self.skipped = []
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("FERRY_")}
        self.variables.pop("XDG_CONFIG_HOME", None)
        self.variables.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
                              OMPI_MCA_rmaps_base_oversubscribe="1")
        copy_checkout(self.folder)
        if build:
            (self.folder / "build").symlink_to(build)
            (home / "ferry").symlink_to(prefix)
            self.variables.update(HOME=str(home), PATH=f"{home}/ferry/bin:{os.environ['PATH']}")

    def prepare(self, place):
        """Returns the folder, the variables and the command that a shell needs for that place."""
        variables = dict(self.variables)
        if place == "cluster":
            tools = Path(tempfile.mkdtemp(dir=self.home))
            (tools / "ssh").symlink_to(HOSTS / "on-host.sh")
            variables["PATH"] = f"{tools}:{variables['PATH']}"
            return self.folder, variables, [HOSTS / "three-hosts.sh", HERE.parent / "launch/cluster.sh"]
        variables.update(UCX_TLS="sm,self,tcp", UCX_NET_DEVICES="lo", OMPI_MCA_btl="self,vader",
                         OMPI_MCA_oob_tcp_if_include="lo")
        if place == "gpu":
            standins = self.build / "tests/standin"
            if not (standins / "libcuda.so").exists():
                return self.folder, variables, ["sh", "-c", f"echo no stand-in; exit {SKIPPED}"]
            variables.update(LD_LIBRARY_PATH=str(standins), LIBRARY_PATH=str(standins),
                             CPATH=os.environ["MANUAL_CUDA_HEADERS"])
        if place == "checkout":
            home = Path(tempfile.mkdtemp(dir=self.home))
            copy_checkout(home / "checkout")
            variables.update(HOME=str(home), PATH=os.environ["PATH"], CMAKE_BUILD_TYPE="None",
                             CMAKE_TOOLCHAIN_FILE=str(HERE / "quick.cmake"))
            return home / "checkout", variables, []
        return self.folder, variables, []

    def shell(self, commands, place, status=0):
        self.output = None
        if place not in PLACES:
            raise Failure(f"on={place} is none of {PLACES}")
        if (place == "python") == bool(self.build):
            return
        if status:
            *first, last = commands.splitlines()
            commands = "\n".join([*first, "set +e", last, f"test $? = {status}"])
        folder, variables, wrapper = self.prepare(place)
        with subprocess.Popen([*wrapper, "bash", "-e", "-o", "pipefail", "-c", commands], cwd=folder,
                              env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, start_new_session=True) as shell:
            try:
                output = shell.communicate(timeout=BLOCK_SECONDS)[0]
            except BaseException:
                os.killpg(shell.pid, signal.SIGKILL)
                raise
        print(commands, output, sep="\n", flush=True)
        if shell.returncode == SKIPPED and wrapper:
            self.skipped.append(output.strip())
        elif shell.returncode != 0:
            raise Failure(f"the commands do not end with status {status}")
        else:
            self.output = output

    def run_statements(self, block):
        frame = HERE / "frames" / f"{block.options['in']}.c"
        shutil.copy(frame, self.folder / "frame.c")
        (self.folder / "block.inc").write_text(block.text)
        self.shell(f"{compiling('frame')}\nferry run -n 4 ./frame", block.options.get("on", "here"))

    def build_first_program(self):
        for block in read_blocks(ROOT / "README.md"):
            if "file" in block.options:
                (self.folder / "sum.c").write_text(block.text)
        self.shell(compiling("sum"), "here")

    def add_to_file(self, block, later):
        name = Path(block.options["file"])
        # A build system reads the folder that it is given, and a compiler or a launcher the file.
        named = str(name.parent) if name.parent.name else name.name
        if not any(other.language == "sh" and named in other.text for other in later):
            raise Failure(f"no later sh block uses {named}")
        if (ROOT / name.parts[0]).exists():
            raise Failure(f"the checkout has a {name.parts[0]} of its own")
        (self.folder / name).parent.mkdir(exist_ok=True)
        with open(self.folder / name, "a") as file:
            file.write(block.text)

    def follow(self, block, earlier, later):
        options = block.options
        if "file" in options:
            self.add_to_file(block, later)
        elif "from" in options:
            if not contains((ROOT / options["from"]).read_text(), block.text):
                raise Failure(f"{options['from']} does not have this text")
        elif "in" in options:
            self.run_statements(block)
        elif "by" in options:
            self.output = None
            for program in re.findall(r"^(?:\w+=\S+ )*([^\s#]+)", block.text, re.MULTILINE):
                if not contains((ROOT / options["by"]).read_text(), program):
                    raise Failure(f"{options['by']} does not run {program}")
        elif block.language == "sh":
            self.shell(block.text, options.get("on", "here"), int(options.get("status", 0)))
        elif block.language == "text" and earlier and is_run(earlier[-1]):
            for line in block.text.splitlines() if self.output is not None else []:
                if line.strip() and not contains(self.output, line, "varies" in options):
                    raise Failure(f"the commands do not print: {line}")
        elif block.language != "diagram":
            raise Failure(f"nothing runs this block; {Path(__file__).name} says how blocks are run")


def is_run(block):
    return "in" in block.options or (block.language == "sh" and set(block.options) <= {"on", "status"})


def main(page, build=None, prefix=None):
    blocks = read_blocks(page)
    with tempfile.TemporaryDirectory() as home:
        reader = Reader(Path(home), build, prefix)
        if page.name != "README.md":
            reader.build_first_program()
        for index, block in enumerate(blocks):
            try:
                reader.follow(block, blocks[:index], blocks[index + 1 :])
            except Failure as failure:
                sys.exit(f"FAILED: {page}:{block.line}: {failure}")
    if reader.skipped:
        print("cannot test:", *set(reader.skipped))
        sys.exit(1 if os.environ.get("CI") == "true" else SKIPPED)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
