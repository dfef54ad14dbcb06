"""Whole programs: the wheel's commands and MPI library, torchrun, the examples and benchmarks."""

import ast
import os
import re
import signal
import socket
import subprocess
import sys

import pytest

import ferry
from conftest import ROOT

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]


@pytest.fixture
def run(tmp_path):
    """Returns a command's output. Its whole session is ended after it."""

    def run(*command, script=None, code=0):
        if script:
            (tmp_path / "script.py").write_text(script)
            command += ("script.py",)
        options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        with subprocess.Popen(command, cwd=tmp_path, **options) as process:
            try:
                output = process.communicate()[0]
            except BaseException:
                os.killpg(process.pid, signal.SIGTERM)
                raise
        assert process.returncode == code, output
        return output

    return run


def test_the_ferry_command_finds_the_wheels_plugins_and_suite(run):
    assert os.path.dirname(ferry.__file__) + "/lib/ferry" in run("ferry", "info")
    assert ferry.__version__ in run("ferry", "--version")
    run("ferry", "run", "-n", "2", "ferry", "--version")


def test_a_world_that_is_left_open_ends_cleanly(run, transport):
    script = """
import ferry, numpy
world = ferry.init()
data = world.empty(100_000)
data[:] = 1
kept = [world.irecv(bytearray(1)), world.iallreduce(data)]
print(world.allgather_object(world.backend))
"""
    output = run("ferry", "run", "-n", "2", sys.executable, script=script)
    assert output.splitlines() == [str([transport] * 2)] * 2


def test_an_uncaught_exception_reaches_the_other_ranks(run):
    script = """
import ferry
world = ferry.init()
if world.rank == 0:
    world.isend(b"", 1, synchronous=True)
    raise KeyError("no such shard")
try:
    world.barrier()
except ferry.AbortedError as error:
    print(error)
"""
    output = run("ferry", "run", "--grace", "30", "-n", "2", sys.executable, script=script, code=1)
    assert re.search("rank 0 .*KeyError: 'no such shard'", output)


def test_mpi4py_runs_on_the_wheels_mpi_library_beside_the_package(run):
    script = """
from mpi4py import MPI
import ferry
with ferry.init() as world, open("/proc/self/maps") as maps:
    loaded = {line.split("/")[-1].strip() for line in maps if "/libferry.so" in line}
    print("Ferry" in MPI.Get_library_version(), MPI.COMM_WORLD.allreduce(world.size), *loaded)
"""
    output = run("ferry-mpiexec", "-n", "3", sys.executable, script=script)
    assert output.splitlines() == ["True 9 libferry.so.1"] * 3


def test_a_c_program_builds_against_the_wheel(run, tmp_path):
    (tmp_path / "size.c").write_text(r"""#include <mpi.h>
        #include <stdio.h>
        int main(void) { int size; MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &size);
                         printf("%d\n", size); return MPI_Finalize(); }""")
    run("ferry-mpicc", "size.c", "-o", "size")
    assert run("ferry-mpiexec", "-n", "2", "./size") == "2\n2\n"
    plain_names = os.path.dirname(ferry.__file__) + "/lib/ferry-mpi/bin/"
    run(plain_names + "mpicc", "size.c", "-o", "again")
    assert run(plain_names + "mpirun", "-n", "2", "./again") == "2\n2\n"


def test_torchrun_restarts_over_the_dead_ranks_keys(run):
    """A static rendezvous keeps its store. The script never imports ferry, or ends its group."""
    script = """
import os, time, torch, torch.distributed as dist
attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
time.sleep(attempt * (1 - int(os.environ["RANK"])))
dist.init_process_group("ferry")
dist.all_reduce(total := torch.ones(1), async_op=True).get_future().wait()
if attempt == 0:
    os._exit(1)
os.write(1, f"{dist.get_backend()} {total.item()}\\n".encode())
"""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    output = run(*TORCHRUN, f"--master-port={port}", "--max-restarts=1", script=script)
    assert output.splitlines() == ["ferry 2.0"] * 2


def test_the_training_example_learns(run):
    output = run(*TORCHRUN, "--standalone", ROOT / "examples/torch_train/train.py")
    assert float(re.search(r"([\d.]+)% right", output)[1]) > 95


@pytest.mark.timeout(300)
def test_the_generation_example_writes_what_one_process_does(run):
    script = """
from transformers import pipeline
generate = pipeline("text-generation", "distilbert/distilgpt2", device="cpu")
print(repr(generate("A boat", do_sample=False, max_new_tokens=12)[0]["generated_text"]))
"""
    expected = ast.literal_eval(run(sys.executable, script=script))
    example = ROOT / "examples/torch_generate/generate.py"
    output = run(*TORCHRUN, "--standalone", example, "A boat", "--tokens=12")
    assert [ast.literal_eval(line.split(": ", 2)[2]) for line in output.splitlines()] == [
        expected
    ] * 2


def test_the_benchmarks_time_every_call(run):
    folder, brief = ROOT / "benchmarks/python", ["--bytes=8", "--seconds=0"]
    assert run(*TORCHRUN, "--standalone", folder / "against_gloo.py", *brief).count("\n") == 16
    launch = ["ferry-mpiexec", "-n", "2", sys.executable]
    assert run(*launch, folder / "against_mpi4py.py", *brief).count("\n") == 17


@pytest.mark.timeout(600)
def test_pytorchs_own_suite(run):
    output = run(sys.executable, ROOT / "tests/python/pytorch_suite.py")
    assert int(re.search(r"(\d+) ran", output)[1]) >= 60
