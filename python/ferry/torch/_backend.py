"""The classes that PyTorch gets: a Backend, or before 2.16 a ProcessGroup with the same code."""

from __future__ import annotations

import itertools
import time
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C import _distributed_c10d as c10d

from .. import _calls, _core
from .._transfers import ANY_SOURCE
from ._call import Call
from ._collectives import Collectives, only
from ._group import Group
from ._work import Work

_RELEASE = tuple(int(number) for number in torch.__version__.split(".")[:2])


class _Methods(Collectives):
    """Messages, and a group's life."""

    def getBackendName(self) -> str:
        return "ferry"

    def send(self, tensors: list[Tensor], dest: int, tag: int = 0) -> Work:
        """A message goes through the host, since making a device communicator is collective."""
        data = Call(self._group, None, False).read(only(tensors).detach().cpu())
        request = self._group.host.call_on_regions(_calls.SEND, False, data, None, tag, dest)
        return Work([request], tensors, [], None, None)

    def recv(self, tensors: list[Tensor], source: int, tag: int = 0) -> Work:
        tensor = only(tensors)
        call, stream = Call(self._group, None, False), None
        if tensor.is_cuda:
            stream = torch.cuda.current_stream(tensor.device)
            out = call.write_all([tensor], torch.empty(0, dtype=tensor.dtype, device="cpu"))
        else:
            out = call.update(tensor)  # a short message leaves the rest as it was
        request = self._group.host.call_on_regions(_calls.RECV, False, out, None, tag, source)
        return Work([request], tensors, call.copies, stream, None)

    def recv_anysource(self, tensors: list[Tensor], tag: int = 0) -> Work:
        return self.recv(tensors, ANY_SOURCE, tag)

    def set_timeout(self, timeout: timedelta) -> None:
        self._group.set_timeout(timeout.total_seconds())

    def shutdown(self) -> None:
        self._group.close()

    def abort(self) -> None:
        self._group.abort()


def _label_the_shrunk_group() -> None:
    """shrink_group() is about to label its new group as gloo's, for which DDP would cast the backend
    to gloo's class, and crash. No method of a backend sees that group, so this wraps the one call."""
    module: Any = dist.distributed_c10d
    make = module._create_shrunk_process_group

    def make_and_label(backend: Backend, *arguments: object) -> Any:
        module._create_shrunk_process_group = make
        group = make(backend, *arguments)
        for device in ("cpu", "cuda"):
            group._register_backend(torch.device(device), group.BackendType.CUSTOM, backend)
        group._set_default_backend(group.BackendType.CUSTOM)
        backend._group._name = group.group_name  # for expose()
        return group

    module._create_shrunk_process_group = make_and_label


class Backend(_Methods, c10d.Backend):
    def __init__(self, options: Any, founds: bool = False) -> None:
        c10d.Backend.__init__(self, options.group_rank, options.group_size)
        self._options = c10d.Backend.Options("ferry", options.timeout)
        self._group = Group(options, founds)
        self._monitored = itertools.count()

    def shrink(self, excluded: list[int], flags: int = 0, options: Any = None) -> Backend:
        """The others found a world through the store. PyTorch names them, so there is no vote."""
        timeout = (options or self._options)._timeout
        rest = Backend(self._group.options_without(excluded, timeout), founds=True)
        rest._group.backend = rest
        _label_the_shrunk_group()
        return rest

    def monitored_barrier(self, opts: Any, wait_all_ranks: bool = False) -> None:
        """Rank 0 names all ranks that are late. Its giving up fails nothing else."""
        host = self._group.host
        tag = next(self._monitored) % _core.TAG_MAX
        if host.rank > 0:
            verdict = bytearray(1)
            host.call(_calls.SEND_ASIDE, True, b"", None, tag, 0)
            host.call(_calls.RECV_ASIDE, True, verdict, None, tag, 0)
            if verdict[0]:
                raise dist.DistBackendError("monitored_barrier failed: rank 0 names the late ranks")
            return
        deadline = time.monotonic() + opts.timeout.total_seconds()
        others = range(1, host.size)
        arrivals = [host.call(_calls.RECV_ASIDE, False, bytearray(), None, tag, r) for r in others]
        late = []
        for rank, arrival in zip(others, arrivals):
            if not arrival.wait(max(0, deadline - time.monotonic())):
                late.append(rank)
        for rank in others:
            host.call(_calls.SEND_ASIDE, True, bytes([bool(late)]), None, tag, rank)
        if late:
            raise dist.DistBackendError(f"ranks {late} missed monitored_barrier for {opts.timeout}")

    @property
    def options(self) -> Any:
        return self._options

    supports_coalescing = supports_splitting = property(lambda self: False)
    # PyTorch puts the new Backend into a plain ProcessGroup, which serves it from 2.16 on.
    supports_shrinking = property(lambda self: _RELEASE >= (2, 16))


class ProcessGroup(_Methods, dist.ProcessGroup):
    """Before 2.16, a Work that passes through C++ forgets is_completed() and its source rank.

    This hands the program the Work itself. Where there is a Backend, it stands behind.
    """

    def __init__(self, options: Any, backend: Backend | None) -> None:
        dist.ProcessGroup.__init__(self, options.group_rank, options.group_size)
        self._name, self._description = options.group_id, ""
        self._group = Group(options) if backend is None else backend._group
        if backend is not None:
            self._backend, kind = backend, dist.ProcessGroup.BackendType.CUSTOM
            self._set_default_backend(kind)
            for device in ("cpu", "cuda"):
                self._register_backend(torch.device(device), kind, backend)

    def _waits(self, opts: Any) -> bool:
        return False  # these releases always need a Work

    def getGroupName(self) -> str:
        return str(self._name)

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    _allgather_base = Collectives.all_gather_single
    _reduce_scatter_base = Collectives.reduce_scatter_single
    allgather_into_tensor_coalesced = Collectives.all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = Collectives.reduce_scatter_single_coalesced
    alltoall_base = Collectives.all_to_all_single


def create(options: Any, pg_options: object) -> Backend | ProcessGroup:
    if _RELEASE < (2, 14):
        return ProcessGroup(options, None)
    # A ProcessGroup would displace the other backend of "cpu:ferry,cuda:nccl".
    if _RELEASE < (2, 16) and options.process_group.name() == "custom":
        return ProcessGroup(options, Backend(options))
    return Backend(options)
