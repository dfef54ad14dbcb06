"""Worlds go on after a loss, with fewer ranks or with new ones."""

import os
import signal
import threading
import uuid

import numpy as np
import pytest

import ferry
from conftest import fork_ranks, on_processes

KILLED = -signal.SIGKILL


def sum_of(world, number):
    values = np.full(3, number)
    world.allreduce(values)
    return values[0]


def test_shrink(transport):
    @on_processes(4, codes=[KILLED, 0, KILLED, 0])
    def _(world):
        assert (world.generation, world.old_ranks) == (0, [None] * 4)
        kept = world.empty(3)
        kept[:] = 7
        with pytest.raises(ferry.PeerLostError):
            world.barrier()
            if world.rank in (0, 2):
                os.kill(os.getpid(), signal.SIGKILL)
            world.barrier()
        if world.rank in (0, 2):
            os.kill(os.getpid(), signal.SIGKILL)
        with world.shrink() as rest:
            assert (rest.generation, rest.old_ranks, rest.backend) == (1, [1, 3], transport)
            assert sum_of(rest, world.rank) == 4
        assert list(kept) == [7, 7, 7]
        with pytest.raises(ferry.ArgumentError, match="closed"):
            world.shrink()


def test_grow():
    address = f"@ferry-test-{uuid.uuid4().hex}"

    def run(rank):
        if rank == 0:
            world = ferry.init().grow(3, 1000, address=address, secret="s")
        else:
            with pytest.raises(ferry.ConfigError, match="another secret"):
                ferry.init(address=address, secret="t")
            world = ferry.init(address=address, secret="s")
        with world:
            assert (world.generation, world.old_ranks) == (1, [0, None, None])
            assert sum_of(world, rank) == 3

    assert fork_ranks(3, run) == [0, 0, 0]


def test_threads_go_on_after_an_abort():
    def body(world):
        if world.rank == 1:
            world.abort()
            return None
        with world.shrink() as rest:
            return sum_of(rest, world.rank)

    assert ferry.run_threads(3, body) == [2, None, 2]


def test_an_exception_aborts_the_next_world_too():
    heard = []

    def body(world):
        rest = world.shrink()
        if rest.rank == 0:
            raise KeyError("late")
        with pytest.raises(ferry.AbortedError, match="late"):
            rest.barrier()
        heard.append(rest.rank)

    with pytest.raises(KeyError, match="late"):
        ferry.run_threads(2, body, {"timeout": "20s"})
    assert heard == [1]  # run_threads() raises only rank 0's exception


def test_ctrl_c_ends_the_wait_for_newcomers():
    with ferry.init() as world:
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            world.grow(2, 1e6, address=f"@ferry-test-{uuid.uuid4().hex}", secret="s")
