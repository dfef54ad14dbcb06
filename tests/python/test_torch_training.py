"""Each of PyTorch's forms of parallelism gives what one process does."""

import copy
import gc
import os
import signal

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import checkpoint
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.functional import mse_loss
from torch.testing import assert_close

import ferry
from conftest import on_torch

STEPS = 3


def make_model(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(10, 32), nn.Tanh(), nn.Linear(32, 7)).double()


def batch(step):
    generator = torch.Generator().manual_seed(step)
    return [torch.randn(12, width, generator=generator).double() for width in (10, 7)]


def train(model, rank=0, size=1):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step in range(STEPS):
        inputs, targets = (whole.chunk(size)[rank] for whole in batch(step))
        optimizer.zero_grad()
        mse_loss(model(inputs), targets).backward()
        optimizer.step()
    return model


def weights(model):
    return [p.full_tensor() if isinstance(p, DTensor) else p for p in model.parameters()]


def shard(model, mesh):
    for part in (model[0], model[2], model):
        fully_shard(part, mesh=mesh)
    return model


def test_ddp(transport):
    @on_torch(3)
    def _(rank):
        model = nn.parallel.DistributedDataParallel(make_model(seed=rank), bucket_cap_mb=0.001)
        assert_close(weights(train(model, rank, 3)), weights(train(make_model())))


@pytest.mark.parametrize("shape", [(3,), (2, 2)], ids=["sharded", "hybrid"])
def test_fsdp2(transport, shape):
    size = torch.Size(shape).numel()

    @on_torch(size)
    def _(rank):
        mesh = init_device_mesh("cpu", shape, mesh_dim_names=("outer", "inner")[: len(shape)])
        model = train(shard(make_model(), mesh), rank, size)
        assert_close(weights(model), weights(train(make_model())))


def test_tensor_parallelism(transport):
    @on_torch(2)
    def _(rank):
        plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
        model = parallelize_module(make_model(), init_device_mesh("cpu", (2,)), plan)
        assert_close(weights(train(model)), weights(train(make_model())))


def test_pipelining(transport):
    @on_torch(2)
    def _(rank):
        whole, part = make_model(), slice(2 * rank, 2 * rank + 2)
        mine = copy.deepcopy(whole[part])
        schedule = Schedule1F1B(PipelineStage(mine, rank, 2, torch.device("cpu")), 4, mse_loss)
        optimizer = torch.optim.SGD(mine.parameters(), lr=0.1, momentum=0.9)
        for step in range(STEPS):
            inputs, targets = batch(step)
            optimizer.zero_grad()
            schedule.step(inputs) if rank == 0 else schedule.step(target=targets)
            optimizer.step()
        assert_close(weights(mine), weights(train(whole)[part]))


def test_a_checkpoint_of_three_ranks_loads_on_two(transport, tmp_path):
    @on_torch(3)
    def _(rank):
        model = train(shard(make_model(), init_device_mesh("cpu", (3,))), rank, 3)
        checkpoint.save(model.state_dict(), checkpoint_id=tmp_path)

    @on_torch(2)
    def _(rank):
        model = shard(make_model(seed=1), init_device_mesh("cpu", (dist.get_world_size(),)))
        checkpoint.load(state := model.state_dict(), checkpoint_id=tmp_path)
        model.load_state_dict(state)
        assert_close(weights(model), weights(train(make_model())))


def lose(is_victim):
    """Its store lets the victim wait for the others without a collective that its death could fail."""
    store = dist.distributed_c10d._get_default_store()
    key, size = f"ready of {dist.get_world_size()}", dist.get_world_size()
    store.set(f"{key} {dist.get_rank()}", "")
    if is_victim:
        store.wait([f"{key} {rank}" for rank in range(size)])
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(ferry.PeerLostError):
        dist.barrier()


@pytest.mark.skipif(torch.__version__ < "2.16", reason="shrink_group needs PyTorch 2.16")
@pytest.mark.parametrize("flags", [0, 1], ids=["default", "abort"])
def test_shrink_group(transport, flags):
    @on_torch(4, codes=[-9, -9, 0, 0])
    def _(rank):
        lose(rank == 0)
        dist.shrink_group([0], shrink_flags=flags)
        gc.collect()
        assert (dist.get_rank(), dist.get_world_size()) == (rank - 1, 3)
        model = nn.parallel.DistributedDataParallel(make_model(seed=rank - 1))
        assert_close(weights(train(model, rank - 1, 3)), weights(train(make_model())))
        lose(rank == 1)
        dist.shrink_group([0], shrink_flags=flags)
        dist.all_reduce(total := torch.tensor([rank]))
        assert (dist.get_rank(), total.item()) == (rank - 2, 5)


@pytest.mark.skipif(torch.__version__ < "2.16", reason="shrink_group needs PyTorch 2.16")
def test_shrink_a_group_by_a_rank_that_lives():
    @on_torch(3)
    def _(rank):
        group = dist.new_group([0, 1, 2])
        if rank != 1:
            total = torch.tensor([rank + 1])
            dist.all_reduce(total, group=dist.shrink_group([1], group))
            assert total.item() == 4
        dist.barrier()
