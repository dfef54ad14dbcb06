"""Device communicators, on the driver that FERRY_TEST_DRIVER names: the stand-in, or the real one.

PyTorch's own kernels cannot run on the stand-in, so its tensors and streams are imitated here.
"""

import contextlib
import ctypes
import os
import types
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest
import torch
import torch.distributed as dist
from numpy.testing import assert_array_equal as same

import ferry
from conftest import need, on_processes, on_torch
from ferry._arrays import _capsule_pointer, _Versioned

DRIVER = os.environ.get("FERRY_TEST_DRIVER")
DLPACK_CUDA = 2


@pytest.fixture(autouse=True)
def small_kernels(monkeypatch):
    need(DRIVER, "FERRY_TEST_DRIVER")
    monkeypatch.setenv("FERRY_CUDASYM_MAX_BLOCKS", "2")
    monkeypatch.setenv("FERRY_CUDASYM_WARPS", "1")


def cuda(name, *arguments):
    assert getattr(ctypes.CDLL(DRIVER), name)(*arguments) == 0, name


def use_gpu(rank):
    cuda("cuInit", 0)
    cuda("cuDeviceGetCount", byref(count := ctypes.c_int()))
    cuda("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), rank % count.value)
    cuda("cuCtxSetCurrent", context)


class Stream:
    device = torch.device("cuda", 0)

    def __init__(self):
        cuda("cuStreamCreate", byref(handle := c_void_p()), 1)
        self.handle, self.cuda_stream = handle, handle.value

    def synchronize(self):
        cuda("cuStreamSynchronize", self.handle)

    def record_event(self):
        cuda("cuEventCreate", byref(event := c_void_p()), 2)
        cuda("cuEventRecord", event, self.handle)
        return event

    def wait_event(self, event):
        cuda("cuStreamWaitEvent", self.handle, event, 0)

    def download(self, address, like):
        size = c_size_t(like.nbytes)
        cuda(
            "cuMemcpyDtoHAsync_v2", c_void_p(like.data_ptr()), c_void_p(address), size, self.handle
        )
        self.synchronize()
        return like.tolist()


class OnGpu:
    """A copy of a tensor in GPU memory. It answers as that tensor, but for where it lies."""

    is_cuda, is_cpu, device = True, False, Stream.device

    def __init__(self, stream, values, dtype=torch.float32):
        self.twin = torch.tensor(values, dtype=dtype)
        size = c_size_t(self.twin.nbytes)
        cuda("cuMemAlloc_v2", byref(address := c_void_p()), size)
        cuda("cuMemcpyHtoDAsync_v2", address, c_void_p(self.twin.data_ptr()), size, stream.handle)
        stream.synchronize()
        self.address = address.value

    def __getattr__(self, name):
        return getattr(self.twin, name)

    def data_ptr(self):
        return self.address

    def values(self, stream):
        return stream.download(self.address, self.twin)

    def __dlpack_device__(self):
        return DLPACK_CUDA, 0

    def __dlpack__(self, *, stream, max_version):
        self.ordered_on = stream
        capsule = self.twin.__dlpack__(max_version=max_version)
        tensor = _Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned")).tensor
        tensor.data, tensor.device_type = self.address, DLPACK_CUDA
        return capsule


def test_dlpack_arrays_on_a_gpu():
    @on_processes(2)
    def _(world):
        use_gpu(world.rank)
        stream, later, one = Stream(), Stream(), world.rank + 1
        with world.on_device(stream.cuda_stream) as gpus:
            data = gpus.allreduce(OnGpu(stream, [one, 4], torch.bfloat16))
            assert data.ordered_on == stream.cuda_stream
            gpus.set_stream(later.cuda_stream)
            gpus.iallgather(data, out := OnGpu(later, [0] * 4, torch.bfloat16)).wait()
            assert out.values(later) == [3, 8, 3, 8]
            assert gpus.bcast(OnGpu(later, [one]), root=1).values(later) == [2]
            assert gpus.allgather_object(one) == [1, 2]
            with gpus.dup() as copy:
                assert copy.allreduce(OnGpu(later, [one])).values(later) == [3]

            peer = 1 - world.rank
            sent, received = OnGpu(later, [one]), OnGpu(later, [0])
            if world.rank == 1:  # so rank 0's exchange must have been only enqueued
                world.recv(bytearray(), peer)
            gpus.exchange([(sent, peer)], [(received, peer)])
            if world.rank == 0:
                world.send(b"", peer)
            assert received.values(later) == [peer + 1]

            with gpus.window(8) as window:
                window.put(OnGpu(later, [one]), 1 - world.rank, offset=4)
                window.fence()
                mine = window.device_array("float32")
                gpus.allreduce(mine[1:])
                address = mine.__cuda_array_interface__["data"][0]
                same(later.download(address, torch.empty(2)), [0, 3])
                del mine

            with pytest.raises(ferry.ArgumentError, match="host memory"):
                gpus.allreduce(np.zeros(1))
            with pytest.raises(ferry.ArgumentError, match="on_device"):
                world.allreduce(data)
            gpus.check()


def test_the_backend_works_in_the_current_stream():
    @on_torch(2)
    def _(rank):
        use_gpu(rank)
        first, second = Stream(), Stream()
        torch.cuda.device = torch.cuda.stream = contextlib.nullcontext
        backend = dist.group.WORLD  # which, as PyTorch's own class, would refuse the imitations
        if type(backend) is dist.ProcessGroup:
            backend = backend._get_backend(torch.device("cuda"))
        options = types.SimpleNamespace(reduceOp=dist.ReduceOp(dist.ReduceOp.SUM), rootRank=1)
        options.asyncOp = rank == 0

        torch.cuda.current_stream = lambda device: first
        data, shared = OnGpu(first, [rank + 1, 4]), OnGpu(first, [rank])
        works = [backend.allreduce([data], options), backend.broadcast([shared], options)]
        torch.cuda.current_stream = lambda device: second
        works.append(backend.all_gather_single(out := OnGpu(second, [0] * 4), data, options))
        torch.cuda.current_stream = lambda device: first
        for work in filter(None, works):
            work.wait()
        reader = first if rank == 0 else second
        assert out.values(reader) == [3, 8, 3, 8] and shared.values(reader) == [1]
        with pytest.raises(ValueError, match="CPU or one GPU"):
            backend.all_gather_single(torch.zeros(4), data, options)


def test_collectives_on_an_exposed_tensor_copy_nothing(monkeypatch):
    if not hasattr(ctypes.CDLL(DRIVER), "standin_stored_bytes"):
        pytest.skip("only the stand-in counts what kernels store")
    monkeypatch.setenv("FERRY_CUDASYM_ALLREDUCE", "RSxLD_AGxST")

    @on_torch(2)
    def _(rank):
        use_gpu(rank)
        stream, count = Stream(), 4096
        torch.cuda.device = torch.cuda.stream = contextlib.nullcontext
        torch.cuda.current_stream = lambda device: stream
        backend = dist.group.WORLD
        if type(backend) is dist.ProcessGroup:
            backend = backend._get_backend(torch.device("cuda"))
        data = OnGpu(stream, [1] * count)

        def vectors_stored(total):
            before = ctypes.CDLL(DRIVER).standin_stored_bytes()
            backend.allreduce([data], None).wait()
            assert data.values(stream) == [total] * count
            return round((ctypes.CDLL(DRIVER).standin_stored_bytes() - before) / (4 * count))

        assert vectors_stored(2) == 3
        with ferry.torch.expose(data):
            assert vectors_stored(4) == 1
        with pytest.raises(ValueError, match="CUDA tensor"):
            ferry.torch.expose(torch.zeros(1))
