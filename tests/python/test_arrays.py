"""Collectives and messages give the right values on every kind of array, or a clear error."""

import array
import ctypes

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as same

import ferry
from conftest import on_processes
from ferry import Op


@pytest.mark.parametrize("length", [0, 5, 70_000])
def test_every_collective(transport, length):
    @on_processes(3)
    def _(world):
        rank, size = world.rank, world.size

        def call(name, *arguments, **options):
            """Rank 1 never blocks, since ranks may differ in that."""
            if rank == 1:
                getattr(world, "i" + name)(*arguments, **options).wait()
            else:
                getattr(world, name)(*arguments, **options)

        def check(name, data, expected, **options):
            out = np.full(len(expected), -1.0)
            call(name, data, out, **options)
            same(out, expected)

        def of(who, count=length):
            return np.arange(count) + 1000.0 * (who + 1)

        everyone = [of(r) for r in range(size)]
        untouched = np.full(length, -1.0)
        call("barrier")
        call("bcast", data := of(rank), 2)
        same(data, of(2))
        check("allreduce", of(rank), sum(everyone))
        call("allreduce", data := of(rank), op=Op.MAX)
        same(data, of(2))
        check("reduce", of(rank), of(1) if rank == 1 else untouched, root=1, op=Op.AVG)
        check("scan", of(rank), sum(everyone[: rank + 1]))
        check("exscan", of(rank), sum(everyone[:rank]) if rank else untouched)

        for counts in (None, [length, 0, length + 2]):
            lengths = counts or [length] * size
            share = slice(sum(lengths[:rank]), sum(lengths[: rank + 1]))
            shares = [of(r, lengths[r]) for r in range(size)]
            whole = np.concatenate(shares)
            check("allgather", shares[rank], whole, counts=counts)
            check("gather", shares[rank], whole if rank == 2 else untouched, root=2, counts=counts)
            check("scatter", whole if rank == 0 else None, whole[share], counts=counts)
            check("reduce_scatter", whole * (rank + 1), whole[share] * 6, counts=counts)

        sent = np.concatenate([of(10 * rank + r) for r in range(size)])
        check("alltoall", sent, np.concatenate([of(10 * r + rank) for r in range(size)]))
        sent = np.concatenate([of(rank, r) for r in range(size)])
        expected = np.concatenate([of(r, rank) for r in range(size)])
        check("alltoall", sent, expected, counts=range(size), out_counts=np.full(size, rank))


def test_messages(transport):
    @on_processes(2)
    def _(world):
        if world.rank == 0:
            world.send(b"hello", 1, 7)
            world.send(np.arange(300_000), 1, 8, synchronous=True)
            world.send(np.arange(4), 1)
            return
        while not (found := world.probe()):
            pass
        assert found == ferry.Message(source=0, tag=7, nbytes=5)
        text = bytearray(9)
        assert world.recv(text).nbytes == 5 and text[:5] == b"hello"
        numbers = np.empty(300_000, int)
        assert world.irecv(numbers, 0, 8).wait().tag == 8
        same(numbers, np.arange(300_000))
        with pytest.raises(ferry.TruncatedError) as caught:
            world.recv(np.empty(3, int))
        assert caught.value.rank == 0


def test_objects(transport):
    @on_processes(3)
    def _(world):
        values = [{"rank": r, "text": "é" * (200_000 * r)} for r in range(3)]
        mine = values[world.rank]
        assert world.bcast_object(mine, root=2) == values[2]
        assert world.allgather_object(mine) == values
        assert world.gather_object(mine, root=1) == (values if world.rank == 1 else None)
        assert world.scatter_object(values if world.rank == 0 else None) == mine
        if world.rank > 0:
            world.send_object(mine, 0, tag=3)
        else:
            assert sorted(world.recv_object()["rank"] for _ in range(2)) == [1, 2]
            world.isend(b"bytes", 0)
            with pytest.raises(ferry.ArgumentError, match="sent an array"):
                world.recv_object()


def test_objects_of_each_length_that_may_fit_the_first_call():
    @on_processes(2)
    def _(world):
        for length in range(300):
            values = [b"\0" * length, b"." * (length // 2)]
            assert world.bcast_object(values[world.rank]) == values[0]
            assert world.allgather_object(values[world.rank]) == values


NUMBERS = [*"bBhHiIlLqQefdFD", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


@pytest.mark.parametrize("dtype", NUMBERS)
def test_numpy_types(dtype):
    values = np.array([[1, 2], [3, -4 if np.dtype(dtype).kind != "u" else 4]])
    values = values * (1 + 2j if np.dtype(dtype).kind == "c" else 1)
    for total in ferry.run_threads(2, lambda world: world.allreduce(values.astype(dtype))):
        same(total, (2 * values).astype(dtype))


@pytest.mark.parametrize(
    "dtype", [torch.bfloat16, torch.float16, torch.int32, torch.complex64, torch.float8_e5m2]
)
def test_dlpack_types(dtype):
    def body(world):
        return world.allreduce(torch.arange(5.0).to(dtype)[1:].view(2, 1, 2))

    for total in ferry.run_threads(2, body):
        assert total.flatten().tolist() == [2, 4, 6, 8]


class OnlyDLPack:
    def __init__(self, source):
        self.__dlpack__, self.__dlpack_device__ = source.__dlpack__, source.__dlpack_device__


def test_other_kinds_of_array():
    def body(world):
        one = world.rank + 1
        assert world.allreduce(np.array([True, one == 1, False])).view("u1").tolist() == [1, 1, 0]
        assert world.allreduce(array.array("i", [one])).tolist() == [3]
        assert list(world.allreduce((ctypes.c_double * 2)(one, 1))) == [3, 2]
        assert world.allreduce(np.float32(one), np.zeros((), "f")) == 3
        assert world.allgather(bytes([one]), bytearray(2)) == b"\1\2"
        world.allreduce(OnlyDLPack(data := np.full(2, one)))
        same(data, [3, 3])
        for dtype in ("i4,f8", "M8[s]", "U3"):
            mine, out = np.array([one]).astype(dtype), np.zeros(2, dtype)
            same(world.allgather(mine, out), np.array([1, 2]).astype(dtype))
        out = np.zeros(3, complex)
        same(world.allgather(np.full(one, one * 1j), out, counts=[1, 2]), [1j, 2j, 2j])

    ferry.run_threads(2, body)


def read_only():
    return np.frombuffer(bytes(32))


REFUSED = [
    ("not contiguous", lambda w: w.allreduce(np.zeros(8)[::2])),
    ("not contiguous", lambda w: w.allreduce(np.zeros(8)[::-1])),
    ("not contiguous", lambda w: w.send(np.zeros((2, 3), order="F"), 0)),
    ("not contiguous", lambda w: w.allreduce(torch.zeros(2, 3).t())),
    ("not contiguous", lambda w: w.send(memoryview(bytes(8))[::2], 0)),
    ("read-only", lambda w: w.allreduce(read_only())),
    ("read-only", lambda w: w.allreduce(OnlyDLPack(read_only()))),
    ("read-only", lambda w: w.recv(b"12")),
    ("byte-swapped", lambda w: w.allreduce(np.zeros(4, np.dtype("f8").newbyteorder()))),
    ("byte-swapped", lambda w: w.send(np.zeros(4, np.dtype("i4,f8").newbyteorder()), 0)),
    ("negated", lambda w: w.allreduce(torch.tensor([1j]).conj().imag)),
    ("Python objects", lambda w: w.send(np.array([{}]), 0)),
    ("tuple is no array", lambda w: w.allreduce((8, 1, 256, 1, None))),
    ("NoneType is no array", lambda w: w.allgather(np.zeros(4), None)),
    ("align", lambda w: w.allreduce(np.frombuffer(bytearray(33), offset=1))),
    ("output has 3 elements, but needs 4", lambda w: w.allreduce(np.zeros(4), np.zeros(3))),
    ("output has 9 elements, but needs 8", lambda w: w.allgather(np.zeros(4), np.zeros(9))),
    ("input has 3 elements, but needs 4", lambda w: w.reduce_scatter(np.zeros(3), np.zeros(2))),
    ("do not divide", lambda w: w.alltoall(np.zeros(3), np.zeros(3))),
    ("1 counts for 2", lambda w: w.allgather(np.zeros(1), np.zeros(2), counts=[2])),
    ("cannot have -1", lambda w: w.allgather(np.zeros(1), np.zeros(2), counts=[3, -1])),
    ("input has 1 elements, but needs 2", lambda w: w.allgather(b"1", bytearray(4), counts=[2, 2])),
    ("both counts", lambda w: w.alltoall(np.zeros(2), np.zeros(2), counts=[1, 1])),
    ("float64, but the output of float32", lambda w: w.allreduce(np.zeros(4), np.zeros(4, "f"))),
    ("output of datetime64.D", lambda w: w.allgather(np.zeros(1, "M8[s]"), np.zeros(2, "M8[D]"))),
    ("opaque", lambda w: w.allreduce(np.zeros(4, ml_dtypes.float8_e4m3))),
    ("None is no rank", lambda w: w.isend(b"", None)),
    ("None is no rank or tag", lambda w: w.irecv(bytearray(), tag=None)),
    ("complex", lambda w: w.allreduce(np.zeros(4, complex), op=Op.PROD)),
    ("band", lambda w: w.allreduce(np.zeros(4), op=Op.BAND)),
    ("root", lambda w: w.bcast(np.zeros(4), root=2)),
    ("no rank", lambda w: w.send(b"", 2**32)),
    ("2 is not one of", lambda w: w.exchange([(b"1", 1)], [(bytearray(1), 2)])),
    ("must pair up", lambda w: w.exchange([(b"1", 1), (b"1", 0)])),
    ("tag", lambda w: w.send(b"", 0, ferry.TAG_MAX + 1)),
]


@pytest.mark.parametrize(("words", "call"), REFUSED)
def test_a_wrong_array_is_refused_and_starts_nothing(words, call):
    def body(world):
        if world.rank == 0:
            with pytest.raises(ferry.ArgumentError, match=words):
                call(world)
        same(world.allreduce(read_only(), np.ones(4)), np.zeros(4))

    ferry.run_threads(2, body)


def test_an_exchange_runs_its_messages_together(transport):
    @on_processes(3)
    def _(world):
        after, before = (world.rank + 1) % 3, (world.rank - 1) % 3
        lengths = [300_000, 0, 5]
        received = [np.empty(length) for length in lengths]
        request = world.iexchange(  # which alone keeps what it sends
            ((np.full(length, world.rank + 0.5), after) for length in lengths),
            [(out, before) for out in received],
        )
        world.exchange()
        request.wait()
        for out, length in zip(received, lengths):
            same(out, np.full(length, before + 0.5))
        with pytest.raises(ferry.MismatchError, match="sent 1 bytes"):
            world.exchange([(b"1", after)], [(bytearray(2), before)])
