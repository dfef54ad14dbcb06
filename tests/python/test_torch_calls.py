"""The backend's collectives, messages, groups, timeouts and futures."""

import os
import signal
import threading
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp
from torch.testing import assert_close

import ferry
from conftest import on_torch


def same(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0)


def check_collectives(rank, device, dtype, strided):
    """On 3 ranks, of which rank 1 passes async_op."""

    def call(function, *arguments, **options):
        work = function(*arguments, async_op=rank == 1, **options)
        if rank == 1:
            work.wait()

    def of(who, rows=2):
        values = (torch.arange(rows * 3, device=device).view(rows, 3) + who + 1).to(dtype)
        return values.t().contiguous().t() if strided else values

    everyone = [of(r) for r in range(3)]
    total = everyone[0] + everyone[1] + everyone[2]
    call(dist.broadcast, data := of(rank), 2)
    same(data, of(2))
    call(dist.all_reduce, data := of(rank))
    same(data, total)
    call(dist.reduce, data := of(rank), 1)
    same(data, total if rank == 1 else of(rank))
    call(dist.all_gather, out := [of(9) for _ in range(3)], of(rank))
    same(out, everyone)
    call(dist.all_gather, out := [of(9, r) for r in range(3)], of(rank, rank))
    same(out, [of(r, r) for r in range(3)])
    call(dist.all_gather_into_tensor, out := of(9, 6), of(rank))
    same(out, torch.cat(everyone))
    call(dist.gather, of(rank), out := [of(9) for _ in range(3)] if rank == 1 else None, 1)
    same(out, everyone if rank == 1 else None)
    call(dist.scatter, out := of(9), everyone if rank == 2 else None, 2)
    same(out, of(rank))
    call(dist.reduce_scatter, out := of(9, rank), [of(rank, r) for r in range(3)])
    same(out, of(0, rank) + of(1, rank) + of(2, rank))
    call(dist.reduce_scatter_tensor, out := of(9), torch.cat([of(rank)] * 3))
    same(out, total)
    call(dist.all_to_all, out := [of(9, rank) for _ in range(3)], [of(rank, r) for r in range(3)])
    same(out, [of(r, rank) for r in range(3)])
    sent = torch.cat([of(rank, r) for r in range(3)])
    call(dist.all_to_all_single, out := of(9, 3 * rank), sent, None, [0, 1, 2])
    same(out, torch.cat([of(r, rank) for r in range(3)]))
    sending = dist.isend(of(rank), (rank + 1) % 3, tag=5)
    dist.recv(out := of(9), (rank - 1) % 3, tag=5)
    sending.wait()
    same(out, of((rank - 1) % 3))
    call(dist.barrier)


def test_every_collective(transport):
    @on_torch(3)
    def _(rank):
        for dtype in (torch.float32, torch.bfloat16, torch.int64, torch.complex64, torch.bool):
            for strided in (False, True):
                check_collectives(rank, "cpu", dtype, strided)


@pytest.mark.skipif(not torch.cuda.device_count(), reason="it needs a GPU")
def test_every_collective_on_a_gpu():
    @on_torch(3)
    def _(rank):
        torch.cuda.set_device(rank % torch.cuda.device_count())
        if torch.cuda.device_count() < 3:  # NCCL lets ranks share a GPU if their hosts differ
            os.environ["NCCL_HOSTID"] = str(rank)
        for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
            with torch.cuda.stream(stream):
                for dtype in (torch.float32, torch.bfloat16, torch.bool):
                    check_collectives(rank, "cuda", dtype, dtype is torch.bfloat16)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1).cuda())
        model(torch.full((1, 4), float(rank), device="cuda")).backward()
        same(model.module.weight.grad.cpu(), torch.ones(1, 4))


def test_lists_of_long_and_repeated_tensors(transport):
    @on_torch(2)
    def _(rank):
        for length in (3, 300_000):
            first, second = torch.full([length], rank + 1), torch.full([length], 10)
            dist.all_gather(out := [torch.zeros_like(first) for _ in range(2)], first)
            assert out[0].eq(1).all() and out[1].eq(2).all()
            dist.all_to_all(out[::-1], [first, first])
            assert out[0].eq(2).all() and out[1].eq(1).all()
            dist.reduce_scatter(first, [second, first])
            assert first.eq(3 if rank else 20).all()
            dist.scatter(first, [second, first] if rank == 0 else None)
            assert first.eq(20 if rank else 10).all()


def test_tensors_that_lie_a_fraction_of_an_element_apart():
    @on_torch(2)
    def _(rank):
        memory = bytearray(64)
        out = [torch.frombuffer(memory, dtype=torch.float32, count=2, offset=o) for o in (0, 10)]
        dist.all_gather(out, torch.full([2], rank + 1.0))
        assert [share.tolist() for share in out] == [[1, 1], [2, 2]]


def test_a_short_message_leaves_the_rest_of_a_strided_tensor():
    @on_torch(2)
    def _(rank):
        if rank == 0:
            return dist.send(torch.ones(1), 1)
        dist.recv(out := torch.full([6], 7.0)[::2], 0)
        assert out.tolist() == [1, 7, 7]


def test_operations():
    @on_torch(2)
    def _(rank):
        integers = {"SUM": 9, "PRODUCT": 18, "MIN": 3, "MAX": 6, "BAND": 2, "BOR": 7, "BXOR": 5}
        for name, expected in integers.items():
            dist.all_reduce(data := torch.tensor([3 + 3 * rank]), getattr(ReduceOp, name))
            assert data.item() == expected
        for op, expected in [(ReduceOp.AVG, 1.5), (dist._make_nccl_premul_sum(4.0), 12)]:
            dist.all_reduce(data := torch.tensor([rank + 1.0], requires_grad=True), op)
            assert data.item() == expected
        dist.all_reduce(data := torch.tensor([True, rank == 0, False]))
        assert data.view(torch.uint8).tolist() == [1, 1, 0]
        dist.all_reduce(data := torch.eye(3)[rank:][:2].to_sparse(1))
        same(data.to_dense(), torch.tensor([[1.0, 1, 0], [0, 1, 1]]))
        dist.all_gather_object(objects := [None, None], {"rank": rank})
        assert objects == [{"rank": 0}, {"rank": 1}]


def test_wrong_tensors_are_refused():
    @on_torch(2)
    def _(rank):
        data = torch.zeros(4)
        for words, call in [
            (
                "has 7 elements, but needs 8",
                lambda: dist.all_gather_into_tensor(torch.zeros(7), data),
            ),
            ("1 tensors for 2 ranks", lambda: dist.all_gather([data.clone()], data)),
            ("3 rows", lambda: dist.all_to_all_single(torch.zeros(3), torch.zeros(3))),
            ("float64", lambda: dist.reduce_scatter(data, [data.double(), data.double()])),
            ("tag", lambda: dist.send(data, 1 - rank, tag=ferry.TAG_MAX + 1)),
        ]:
            with pytest.raises(ValueError, match=words):
                call()
        dist.barrier()


@pytest.mark.parametrize("progress", ["thread", "caller"])
def test_waiting_on_one_group_moves_the_others(transport, progress, monkeypatch):
    monkeypatch.setenv("FERRY_PROGRESS", progress)

    @on_torch(3)
    def _(rank):
        first, second = dist.new_group([0, 2]), dist.new_group([0, 2])
        if rank == 1:
            return
        long, short = torch.ones(1 << 20), torch.ones(1)
        work = dist.all_reduce(long, group=first, async_op=rank == 0)
        dist.all_reduce(short, group=second)
        if rank == 0:
            work.wait()
        assert long.eq(2).all() and short == 2
        dist.destroy_process_group(first)
        dist.barrier(second)


def test_work_goes_on_while_a_rank_waits_in_gloo():
    @on_torch(2, backend="gloo")
    def _(rank):
        group = dist.new_group(backend="ferry")
        work = dist.all_reduce(data := torch.ones(1 << 20), group=group, async_op=True)
        if rank == 1:
            work.wait()
        dist.barrier()
        work.wait()
        assert data.eq(2).all()


def test_a_group_with_two_backends():
    @on_torch(2, backend="cpu:ferry,cuda:gloo")
    def _(rank):
        dist.all_reduce(data := torch.tensor([rank + 1.0]), ReduceOp.AVG)
        assert data == 1.5


def test_futures_and_dropped_work(transport):
    @on_torch(2)
    def _(rank):
        def again(future):
            return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

        for _ in range(20):
            future = dist.all_reduce(torch.ones(100_000), async_op=True).get_future()
            assert future.then(again).wait().eq(4).all()
        dist.all_gather(out := [torch.zeros(1), torch.zeros(1)], torch.ones(1), async_op=True)
        dist.barrier()
        assert out == [1, 1]


def test_polling_and_any_source():
    @on_torch(2)
    def _(rank):
        data = torch.tensor([rank])
        if rank == 0:
            work = dist.irecv(data, 1)
            with pytest.raises(RuntimeError, match="timed out"):
                work.wait(timedelta(seconds=0.1))
            assert not work.is_completed()
        dist.barrier()
        if rank == 0:
            while not work.is_completed():
                pass
            assert data == 1 and dist.recv(data) == 1
        else:
            for work in dist.batch_isend_irecv([dist.P2POp(dist.isend, data, 0)] * 2):
                work.wait()
        dist.barrier()


@pytest.mark.skipif(torch.__version__ < "2.14", reason="PyTorch keeps it for gloo")
def test_a_monitored_barrier_names_the_late_ranks():
    @on_torch(3)
    def _(rank):
        dist.monitored_barrier()
        if rank == 0:
            with pytest.raises(RuntimeError, match=r"ranks \[1, 2\]"):
                dist.monitored_barrier(timeout=timedelta(seconds=0.1))
        dist.barrier()


def test_a_group_has_its_own_timeout(transport):
    @on_torch(2)
    def _(rank):
        dist.barrier()
        hasty = dist.new_group(timeout=timedelta(seconds=0.5))
        with pytest.raises(ferry.WorldTimeoutError, match="rank 1"):
            dist.all_reduce(torch.ones(1), group=hasty) if rank == 0 else dist.recv(
                torch.ones(1), 0
            )


def test_ctrl_c_ends_a_wait():
    @on_torch(2)
    def _(rank):
        aside = dist.new_group()
        if rank == 0:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            with pytest.raises(KeyboardInterrupt):
                dist.all_reduce(torch.ones(1))
        dist.barrier(aside)
        if rank == 1:
            dist.all_reduce(torch.ones(1))
        dist.barrier()


@pytest.mark.parametrize("inside", ["all_reduce", "DDP"])
def test_a_killed_rank_is_named_before_any_timeout(transport, inside):
    @on_torch(3, codes=[0, -signal.SIGKILL, 0], timeout=timedelta(days=1))
    def _(rank):
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
        for _ in range(2):
            model(torch.ones(4)).sum().backward()
        if rank == 1:
            dist.recv(torch.ones(1), 0), dist.recv(torch.ones(1), 2)
            os.kill(os.getpid(), signal.SIGKILL)
        with pytest.raises(RuntimeError, match="rank 1 .*is lost") as caught:
            dist.send(torch.ones(1), 1)
            model(torch.ones(4)).sum().backward() if inside == "DDP" else dist.all_reduce(
                torch.ones(1)
            )
        assert inside == "DDP" or caught.value.rank == 1


def test_forked_loader_workers_leave_the_world_alone():
    @on_torch(2)
    def _(rank):
        for batch in torch.utils.data.DataLoader(torch.ones(4), num_workers=1):
            dist.all_reduce(batch)
            assert batch == 2
