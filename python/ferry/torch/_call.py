"""One call of PyTorch's as Ferry's calls: tensors become regions of contiguous memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from .. import _core
from .._arrays import element_type
from ._group import Group
from ._work import Copies, Work, make_copies

_OPS = {
    int(getattr(dist.ReduceOp, name)): _core.OPS[name.lower()]
    for name in ("SUM", "AVG", "MIN", "MAX", "BAND", "BOR", "BXOR")
}
_OPS[int(dist.ReduceOp.PRODUCT)] = _core.OPS["prod"]
_PREMUL_SUM = int(dist.ReduceOp.PREMUL_SUM)


@functools.cache
def _element(dtype: torch.dtype) -> tuple[int, int]:
    return element_type(str(dtype).removeprefix("torch."), dtype.itemsize)


def _is_plain(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg())


def reduction(opts: Any) -> tuple[int, float | torch.Tensor | None]:
    """Ferry's operation, and the factor that the inputs get first."""
    if opts is None:
        return _core.OPS["sum"], None
    op = opts.reduceOp
    kind = int(op.op)
    if kind == _PREMUL_SUM:
        return _core.OPS["sum"], op.__getstate__()[1]
    return _OPS[kind], None


class Call:
    """Collects requests and copies. Whether it waits or not, its peers see the same calls."""

    __slots__ = ("_comm", "_group", "_requests", "_stream", "_waits", "copies")

    def __init__(self, group: Group, on_gpu: torch.Tensor | None, waits: bool) -> None:
        self._group, self._waits = group, waits
        self._requests: list[_core.Request] = []
        self.copies: Copies = []
        if on_gpu is not None and on_gpu.is_cuda:
            self._stream = torch.cuda.current_stream(on_gpu.device)
            self._comm = group.on_stream(self._stream)
        else:
            self._stream, self._comm = None, group.host

    def _region(self, tensor: torch.Tensor) -> _core.Region:
        if not (tensor.is_cpu if self._stream is None else tensor.device == self._stream.device):
            raise ValueError(f"a call's tensors must all be on the CPU or one GPU: {tensor.device}")
        kind, width = _element(tensor.dtype)
        return tensor.data_ptr(), tensor.numel(), kind, width, tensor

    def read(self, tensor: torch.Tensor, factor: object = None) -> _core.Region:
        if factor is not None:
            tensor = (tensor.detach() * factor).to(tensor.dtype)
        if not _is_plain(tensor):
            tensor = tensor.detach().resolve_conj().resolve_neg().contiguous()
        return self._region(tensor)

    def write(self, tensor: torch.Tensor) -> _core.Region:
        return self._region(tensor) if _is_plain(tensor) else self.write_all([tensor], tensor)

    def update(self, tensor: torch.Tensor, factor: object = None) -> _core.Region:
        region = self.read(tensor, factor)
        if region[4] is not tensor:
            self.copies.append((tensor, region[4]))
        return region

    def read_all(
        self, tensors: Sequence[torch.Tensor], like: torch.Tensor, factor: object = None
    ) -> _core.Region:
        """One after another, in a copy."""
        _check_types(tensors, like)
        return self.read(torch.cat([each.detach().reshape(-1) for each in tensors]), factor)

    def write_all(self, tensors: Sequence[torch.Tensor], like: torch.Tensor) -> _core.Region:
        _check_types(tensors, like)
        counts = [each.numel() for each in tensors]
        flat = like.new_empty(sum(counts))
        self.copies += [(t, part.view(t.shape)) for t, part in zip(tensors, flat.split(counts))]
        return self._region(flat)

    def shares(
        self,
        tensors: list[torch.Tensor],
        like: torch.Tensor,
        writes: bool,
        beside: list[torch.Tensor],
    ) -> _core.Region | _core.Scattered:
        """For a call with counts. On the host, Ferry finds tensors where they lie, by offsets.

        Those that are given twice, or also `beside` them in this call, or that lie no whole number
        of elements apart, go through a copy.
        """
        if len(tensors) != self._comm.size:
            raise ValueError(f"the list has {len(tensors)} tensors for {self._comm.size} ranks")
        _check_types(tensors, like)
        addresses, size = [tensor.data_ptr() for tensor in tensors], like.element_size()
        if (
            self._stream is not None
            or any(address % size for address in addresses)
            or len({0, *addresses, *(t.data_ptr() for t in beside)}) <= len(tensors) + len(beside)
            or not all(tensor.is_cpu and _is_plain(tensor) for tensor in tensors)
        ):
            return self.write_all(tensors, like) if writes else self.read_all(tensors, like)
        lowest = min(addresses)
        count = sum(tensor.numel() for tensor in tensors)
        offsets = [(address - lowest) // size for address in addresses]
        return lowest, count, *_element(like.dtype), tuple(tensors), offsets

    def start(self, kind: int, *arguments: object) -> None:
        request = self._comm.call_on_regions(kind, self._waits, *arguments)
        if not self._waits:
            self._requests.append(request)

    def end(self, outputs: list[torch.Tensor]) -> Work | None:
        """A call that has waited has no Work, as under NCCL."""
        if self._waits:
            if self.copies:
                make_copies(self.copies)
            return None
        outstanding = self._group.outstanding
        work = Work(self._requests, outputs, self.copies, self._stream, outstanding)
        outstanding.add(work)
        return work


def _check_types(tensors: Sequence[torch.Tensor], like: torch.Tensor) -> None:
    for tensor in tensors:
        if tensor.dtype != like.dtype:
            raise ValueError(f"a call's tensors are of both {like.dtype} and {tensor.dtype}")
