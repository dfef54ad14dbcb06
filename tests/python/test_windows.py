"""Windows: each access, each kind of memory, and how long their arrays last."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal as same

import ferry
from conftest import on_processes
from ferry import Op


def test_puts_and_gets(transport):
    @on_processes(2)
    def _(world):
        other = 1 - world.rank
        with world.window(80) as window:
            mine = window.array(float)
            window.put(np.full(5, other + 0.5), other, offset=40)
            window.fence()
            window.get(theirs := np.zeros(10), other)
            with pytest.raises(ferry.ArgumentError):
                window.put(np.zeros(2), other, offset=72)
        same(theirs, [0] * 5 + [other + 0.5] * 5)
        with pytest.raises(ferry.ArgumentError, match="window is closed"):
            window.fence()
        world.close()
        same(mine, [0] * 5 + [world.rank + 0.5] * 5)


@pytest.mark.parametrize("exposes", [False, True])
def test_atomic_accesses(transport, exposes):
    @on_processes(3)
    def _(world):
        length = 5 if world.rank == 0 else 0
        with world.expose(np.zeros(length, int)) if exposes else world.window(8 * length) as window:
            assert (window.nbytes(), window.nbytes(0), window.nbytes(2)) == (8 * length, 40, 0)
            ticket, winner, now = np.zeros((3, 1), int)
            window.fetch_op(np.int64(1), ticket, 0)
            window.compare_swap(np.int64(world.rank + 1), np.int64(0), winner, 0, 8)
            window.accumulate(np.array([world.rank]), 0, 16, op=Op.MAX)
            window.accumulate(np.array([1 + 2j]), 0, 24)
            window.flush(0, local=True)
            assert sorted(world.allgather_object(ticket[0])) == [0, 1, 2]
            first = world.allgather_object(winner[0]).index(0)
            window.flush()
            world.barrier()
            window.fetch_op(None, now, 0, 8)
            window.flush(0)
            assert now == first + 1
            if world.rank == 0:
                same(window.array(int)[:3], [3, first + 1, 2])
                same(window.array()[24:].view(complex), [3 + 6j])


def test_wrong_arguments_change_nothing():
    @on_processes(2)
    def _(world):
        one, two = np.ones(1), np.ones(2)
        with world.window(16) as window:
            for words, call in [
                ("one type and one length", lambda: window.fetch_op(two, one, 0)),
                ("one type and one length", lambda: window.fetch_op(one, np.ones(1, int), 0)),
                ("one element", lambda: window.compare_swap(two, two, two, 0)),
                ("complex", lambda: window.accumulate(np.array([1j]), 0, op=Op.PROD)),
                ("AVG", lambda: window.accumulate(one, 0, op=Op.AVG)),
                ("do not lie within", lambda: window.accumulate(two, 0, 8)),
                ("no array", lambda: window.accumulate(1, 0)),
                ("no array", lambda: window.put(None, 0)),
                ("read-only", lambda: window.fetch_op(None, b"12345678", 0)),
                ("read-only", lambda: world.expose(b"12345678")),
                ("rank", lambda: window.flush(2)),
                ("no rank -1", lambda: window.array(rank=-1)),
            ]:
                with pytest.raises(ferry.ArgumentError, match=words):
                    call()
            window.accumulate(np.ones(0), 0)
            window.fence()
            same(window.array(), np.zeros(16))


def test_a_peers_memory_is_an_array_where_it_is_shared(transport):
    @on_processes(2)
    def _(world):
        with world.window(8 + 8 * world.rank) as window:
            if transport == "ucx":
                with pytest.raises(ferry.ArgumentError, match="use get"):
                    window.array(int, 1 - world.rank)
                return
            theirs = window.array(int, 1 - world.rank)
            theirs[:] = 7
            window.fence()
            same(window.array(int), [7] * (1 + world.rank))
        world.close()
        same(theirs, [7] * (2 - world.rank))


def test_arrays_are_kept_for_as_long_as_they_are_in_use(transport):
    @on_processes(2)
    def _(world):
        window = world.expose(exposed := np.zeros(10_000))
        window.put(data := np.ones(10_000), 1 - world.rank)
        exposed, data = weakref.ref(exposed), weakref.ref(data)
        window.flush(world.rank)
        assert data() is not None
        window.flush(1 - world.rank)
        assert data() is None
        window.close()
        same(exposed(), np.ones(10_000))
        del window
        gc.collect()
        assert exposed() is None
