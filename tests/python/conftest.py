"""Runs a test's ranks as forked processes, so that PyTorch is imported only once."""

import faulthandler
import multiprocessing
import os
import pathlib
import signal
import sys
import tempfile
import uuid

import pytest

import ferry

ROOT = pathlib.Path(__file__).parents[2]
JOB_SECONDS = 100


def pytest_configure():
    assert ROOT / "python" not in pathlib.Path(ferry.__file__).parents, "test the installed wheel"
    os.environ["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    os.environ["XDG_CONFIG_HOME"] = os.devnull
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ.setdefault("UCX_TLS", "sm,self,tcp")
    os.environ.setdefault("UCX_NET_DEVICES", "lo")
    # A shell starts its background jobs with SIGINT ignored, and the tests of Ctrl-C need it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing")


@pytest.fixture(params=["inmem", "ucx"])
def transport(request, monkeypatch):
    plugin = pathlib.Path(ferry.__file__).parent / f"lib/ferry/libferry-{request.param}.so"
    need(plugin.exists(), f"the plugin {request.param}")
    monkeypatch.setenv("FERRY_BACKEND", request.param)
    return request.param


def fork_ranks(size, body):
    """Returns the exit codes of body(rank). Ranks that outlast the time limit show their stacks."""

    def run(rank):
        faulthandler.dump_traceback_later(JOB_SECONDS, exit=True, file=sys.__stderr__)
        body(rank)

    ranks = [multiprocessing.get_context("fork").Process(target=run, args=[r]) for r in range(size)]
    try:
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
    finally:
        for process in ranks:
            process.kill()
    return [process.exitcode for process in ranks]


def on_processes(size, codes=None, settings=None):
    """A decorator that runs its function at once, as body(world) on each rank."""

    def decorate(body):
        place = f"@ferry-test-{uuid.uuid4().hex}"

        def run(rank):
            os.environ.update(FERRY_RANK=str(rank), FERRY_SIZE=str(size), FERRY_RENDEZVOUS=place)
            with ferry.init(settings) as world:
                assert world.backend == os.environ.get("FERRY_BACKEND", "inmem")
                body(world)

        assert fork_ranks(size, run) == (codes or [0] * size)

    return decorate


def on_torch(size, codes=None, backend="ferry", **options):
    """The same for body(rank), in a default process group."""

    def decorate(body):
        import torch._dynamo  # noqa: F401 (else every rank imports it, at its first model)
        import torch.distributed as dist

        import ferry.torch  # noqa: F401

        def run(rank):
            store = f"file://{folder}/store"
            dist.init_process_group(backend, store, rank=rank, world_size=size, **options)
            body(rank)
            dist.destroy_process_group()

        with tempfile.TemporaryDirectory() as folder:
            assert fork_ranks(size, run) == (codes or [0] * size)

    return decorate
