"""Requests, windows, memory and worlds last as long as they must, and failures name their rank."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal as same

import ferry
from conftest import on_processes


def interrupt_soon():
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()


def test_a_timed_wait_fails_nothing(transport):
    @on_processes(2)
    def _(world):
        if world.rank == 0:
            request = world.irecv(out := bytearray(2), 1)
            with pytest.raises(TimeoutError):
                request.wait(0.12)
            assert not request.done()
            unwanted = world.irecv(bytearray(2), 1, tag=9)
            assert unwanted.cancel() and unwanted.wait() is None
        world.barrier()
        if world.rank == 1:
            return world.send(b"ok", 0)
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(request.wait, [None, 60, None, 60])) == [(1, 0, 2)] * 4
        assert out == b"ok" and request.done() and not request.cancel()


def test_a_dropped_request_keeps_its_array_until_it_has_ended(transport):
    @on_processes(2)
    def _(world):
        if world.rank == 0:
            data = np.arange(1_000_000)
            alive = weakref.ref(data)
            world.isend(data, 1, synchronous=True)
            del data
            gc.collect()
            assert alive() is not None
        world.barrier()
        if world.rank == 1:
            world.recv(out := np.empty(1_000_000, int))
            same(out, np.arange(1_000_000))
            world.recv(out)
            same(out, np.full(1_000_000, 7))
            return
        while alive() is not None:
            world.check()
            world.irecv(bytearray(), 0).cancel()  # a later call lets go of it
        world.isend(np.full(1_000_000, 7), 1, synchronous=True)  # closing waits for it


def test_a_wait_releases_the_gil_and_closing_ends_it():
    with ThreadPoolExecutor(1) as pool, ferry.init() as world:
        received = pool.submit(world.recv_object)
        world.send_object("from another thread", 0)
        assert received.result() == "from another thread"
        request = world.irecv(bytearray(1))
        never = pool.submit(world.recv, bytearray(1))
        with pytest.raises(TimeoutError):
            never.result(0.1)
    for call in (never.result, request.wait, world.barrier, world.dup):
        with pytest.raises(ferry.ArgumentError, match="world is closed"):
            call()


def test_ctrl_c_ends_a_receive_and_takes_it_back(transport):
    @on_processes(2)
    def _(world):
        if world.rank == 0:
            interrupt_soon()
            with pytest.raises(KeyboardInterrupt):
                world.recv(bytearray(1))
        world.barrier()
        world.send(b"x", 1 - world.rank)
        assert world.recv(bytearray(1)).nbytes == 1


WAITS = {
    "allreduce": lambda world, window: world.allreduce(np.zeros(1)),
    "request": lambda world, window: world.ibarrier().wait(),
    "split": lambda world, window: world.split(0),
    "create": lambda world, window: world.create([0, 1]),
    "window": lambda world, window: world.window(8),
    "fence": lambda world, window: window.fence(),
}


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait_and_tells_the_others(wait):
    @on_processes(2, codes=[1, 0])
    def _(world):
        window = world.window(8)
        if world.rank == 0:
            interrupt_soon()
            WAITS[wait](world, window)
        with pytest.raises(ferry.AbortedError, match="(?i)interrupt") as caught:
            world.recv(bytearray(1))
        assert caught.value.rank == 0


def test_ctrl_c_ends_the_start():
    script = """if True:
        import os, signal, threading, ferry
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        ferry.init({"boot.timeout": "1000s"}, rank=0, size=2, group="never whole")"""
    ended = subprocess.run([sys.executable, "-c", script], timeout=60, check=False)
    assert ended.returncode == -signal.SIGINT


def test_a_killed_rank_is_named(transport):
    @on_processes(3, codes=[0, -signal.SIGKILL, 0])
    def _(world):
        world.barrier()
        if world.rank == 1:
            world.recv(bytearray(), 0), world.recv(bytearray(), 2)
            os.kill(os.getpid(), signal.SIGKILL)
        with pytest.raises(ferry.PeerLostError, match="rank 1") as caught:
            world.send(b"", 1)
            world.allreduce(np.zeros(4))
        assert pickle.loads(pickle.dumps(caught.value)).rank == 1


def test_a_timeout_and_a_mismatch_have_their_exceptions(transport):
    @on_processes(2)
    def _(world):
        with world.dup() as hasty, pytest.raises(ferry.WorldTimeoutError, match="rank 1"):
            hasty.set_timeout(0.3)
            hasty.barrier() if world.rank == 0 else world.recv(bytearray())

    @on_processes(2)
    def _(world):
        with pytest.raises(ferry.MismatchError):
            world.iallreduce(np.zeros(2 + world.rank)).wait()


def test_wrong_settings_have_their_exceptions():
    with pytest.raises(ferry.ConfigError, match="timeout"):
        ferry.init({"timeout": "soon"})
    with pytest.raises(ferry.ConfigError, match="cannot be"):
        ferry.init({"host": "a\nbackend = ucx"})
    with pytest.raises(ferry.PluginError, match="absent"):
        ferry.run_threads(2, id, {"backend": "absent"})
    with pytest.raises(ZeroDivisionError):
        ferry.init(rank=0, size=2, exchange=lambda mine: 1 / 0)


def test_a_threads_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        ferry.run_threads(3, lambda world: world.barrier() if world.rank < 2 else 1 / 0)


def test_communicators(transport):
    @on_processes(3)
    def _(world):
        assert (world.host_count, world.local_rank) == (1, world.rank)
        part = world.split(None if world.rank == 1 else 0, -world.rank)
        if world.rank == 1:
            assert part is None
            return
        with part, world.create([2, 0]) as made:
            assert part.allgather_object(world.rank) == made.allgather_object(world.rank) == [2, 0]
            request = part.iallreduce(data := np.ones(3))
        request.wait()
        same(data, [2, 2, 2])
        with pytest.raises(ferry.ArgumentError, match="communicator is closed"):
            part.barrier()


def mapped_megabytes():
    with open("/proc/self/statm") as numbers:
        return int(numbers.read().split()[0]) * os.sysconf("SC_PAGESIZE") >> 20


def test_memory_is_freed_once_no_array_points_into_it():
    @on_processes(2)
    def _(world):
        before = mapped_megabytes()
        for _ in range(100):
            with world.window(16 << 20) as window:
                kept = window.array(), world.empty(16 << 20, "u1")
        assert mapped_megabytes() - before < 800 and kept[0][0] == 0


def test_an_array_outlives_its_world(transport):
    @on_processes(2)
    def _(world):
        data = world.empty((300, 1000), np.float32)
        data[:] = world.rank + 1
        row = world.allreduce(data)[7]
        assert world.empty(0).shape == (0,)
        del data
        world.close()
        same(row, np.full(1000, 3))

    def body(world):
        data = world.empty(100_000, int)
        data[:] = 1
        return world.allreduce(data)

    same(ferry.run_threads(2, body), np.full((2, 100_000), 2))


@pytest.mark.parametrize("keeps", ["empty", "window"])
def test_closing_finishes_requests_though_an_array_outlives_the_world(transport, keeps):
    ended = threading.Event()

    def body(world):
        kept = world.empty(1) if keeps == "empty" else world.window(8).array()
        data = np.ones(1 << 20)
        if world.rank == 1:
            world.recv(np.empty(1 << 20))
            world.allreduce(data)
            ended.set()
            return kept
        world.irecv(bytearray(1))
        world.isend(np.ones(1 << 20), 1, synchronous=True)
        held = world.irecv(bytearray(1)), world.iallreduce(data)
        world.close()
        assert held and data.min() == 2 and ended.wait(60)
        return kept

    ferry.run_threads(2, body, {"timeout": "60s"})


def test_the_timeout_ends_such_a_closing():
    with ferry.init({"timeout": "0.2s"}) as world:
        kept = world.empty(1)
        world.isend(kept, 0, synchronous=True)
    assert kept.shape == (1,)


def test_a_signals_handler_closes_the_world_while_a_call_takes_its_array():
    class Signalling:
        __dlpack__ = np.ones(1).__dlpack__

        def __dlpack_device__(self):
            signal.raise_signal(signal.SIGTERM)
            return 1, 0

    @on_processes(2)
    def _(world):
        signal.signal(signal.SIGTERM, lambda *_: world.close())
        with pytest.raises(ferry.ArgumentError, match="world is closed"):
            world.allreduce(Signalling())


def test_a_forked_child_leaves_the_with_block_and_the_world_alone():
    script = """if True:
        import os, sys, threading, time, ferry
        with ferry.init() as world:
            data = world.empty(100_000)
            data[:] = 5
            threading.Thread(target=world.recv, args=[bytearray(1)]).start()
            time.sleep(0.1)
            if os.fork() == 0:
                del data
                sys.exit(7)
            code = os.waitstatus_to_exitcode(os.wait()[1])
            world.send(b"x", 0, synchronous=True)
            print(code, world.allreduce(data).min(), flush=True)"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"7 5.0\n"
