"""The collectives of a backend, under the names that PyTorch calls."""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .. import _calls
from ._call import Call, reduction
from ._group import Group
from ._work import Work, make_copies

_LONG_SHARE = 16384  # elements


def only(tensors: list[Any]) -> Any:
    if len(tensors) != 1:
        raise ValueError(f"a rank gives one tensor or list to this call, not {len(tensors)}")
    return tensors[0]


def _counts(tensors: list[Tensor]) -> list[int]:
    return [tensor.numel() for tensor in tensors]


class Collectives:
    """Options are None where a program calls a ProcessGroup's methods itself, and gives none."""

    _group: Group

    def _call(self, tensor: Tensor | None, opts: Any) -> Call:
        return Call(self._group, tensor, self._waits(opts))

    def _waits(self, opts: Any) -> bool:
        return opts is not None and not opts.asyncOp

    def _equal_counts(self, like: Tensor) -> list[int]:
        return [like.numel()] * self._group.host.size

    def _check_shares(self, shares: list[Tensor], like: Tensor) -> list[Tensor]:
        if _counts(shares) != self._equal_counts(like):
            raise ValueError(
                f"the list needs {self._group.host.size} tensors of {like.numel()} elements, "
                f"but has {_counts(shares)}"
            )
        return shares

    def barrier(self, opts: Any = None) -> Work | None:
        """Once it has ended, so have the group's earlier collectives."""
        self._group.synchronize()
        request = self._group.host.call(_calls.BARRIER, False)
        outstanding = self._group.outstanding
        work = Work([request], [], [], None, outstanding, outstanding.all())
        if opts is None or opts.asyncOp:
            return work
        work.wait(opts.timeout if opts.timeout.total_seconds() > 0 else None)
        return None if self._waits(opts) else work

    def broadcast(self, tensors: list[Tensor], opts: Any) -> Work | None:
        tensor, root = only(tensors), opts.rootRank
        call = self._call(tensor, opts)
        data = call.read(tensor) if root == self._group.host.rank else call.write(tensor)
        call.start(_calls.BCAST, data, None, None, root)
        return call.end(tensors)

    def allreduce(self, tensors: list[Tensor], opts: Any = None) -> Work | None:
        """Each tensor is reduced by itself."""
        call = self._call(tensors[0], opts)
        op, factor = reduction(opts)
        for tensor in tensors:
            if tensor.is_sparse:
                self._sum_sparse(tensor, opts)
            else:
                call.start(_calls.ALLREDUCE, call.update(tensor, factor), None, op)
        return call.end(tensors)

    def _sum_sparse(self, tensor: Tensor, opts: Any) -> None:
        """Gathers all ranks' entries. It waits, since their number comes first."""
        if opts is not None and opts.reduceOp != dist.ReduceOp.SUM:
            raise ValueError("sparse tensors can only be summed")
        mine = tensor.detach().coalesce()
        call = Call(self._group, tensor, True)
        entries = mine.indices().new_empty(self._group.host.size)
        call.start(
            _calls.ALLGATHER, call.read(entries.new_tensor([mine._nnz()])), call.write(entries)
        )
        joined = []
        for part in (mine.indices().t(), mine.values()):
            joined.append(part.new_empty(int(entries.sum()), *part.shape[1:]))
            counts = (entries * part.shape[1:].numel()).tolist()
            call.start(_calls.ALLGATHERV, call.read(part), call.write(joined[-1]), 0, 0, counts)
        indices, values = joined
        total = torch.sparse_coo_tensor(indices.t(), values, tensor.shape, check_invariants=True)
        make_copies([(tensor, total.coalesce())])

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work | None:
        tensor, root = only(tensors), opts.rootRank
        call = self._call(tensor, opts)
        op, factor = reduction(opts)
        take = call.update if root == self._group.host.rank else call.read
        call.start(_calls.REDUCE, take(tensor, factor), None, op, root)
        return call.end(tensors)

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> Work | None:
        call = self._call(inputs[0], opts)
        for shares, mine in zip(outputs, inputs, strict=True):
            counts = _counts(shares)
            has_kernel = mine.is_cuda and min(counts) == max(counts)
            kind = _calls.ALLGATHER if has_kernel else _calls.ALLGATHERV
            call.start(kind, call.read(mine), call.shares(shares, mine, True, [mine]), 0, 0, counts)
        return call.end([share for shares in outputs for share in shares])

    def allgather_coalesced(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> Work | None:
        """Here the outer list is by rank."""
        return self.allgather([list(shares) for shares in zip(*outputs, strict=True)], inputs, opts)

    def all_gather_single(self, output: Tensor, mine: Tensor, opts: Any = None) -> Work | None:
        return self.all_gather_single_coalesced([output], [mine], opts)

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work | None:
        call = self._call(inputs[0], opts)
        for output, mine in zip(outputs, inputs, strict=True):
            call.start(_calls.ALLGATHER, call.read(mine), call.write(output))
        return call.end(outputs)

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work | None:
        mine, root = only(inputs), opts.rootRank
        call = self._call(mine, opts)
        shares = self._check_shares(only(outputs), mine) if root == self._group.host.rank else []
        whole = call.shares(shares, mine, True, [mine]) if shares else None
        call.start(_calls.GATHERV, call.read(mine), whole, None, root, self._equal_counts(mine))
        return call.end(shares)

    def gather_single(self, output: Tensor, mine: Tensor, opts: Any) -> Work | None:
        call = self._call(mine, opts)
        whole = call.write(output) if opts.rootRank == self._group.host.rank else None
        call.start(_calls.GATHER, call.read(mine), whole, None, opts.rootRank)
        return call.end([output])

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work | None:
        mine, root = only(outputs), opts.rootRank
        call = self._call(mine, opts)
        shares = self._check_shares(only(inputs), mine) if root == self._group.host.rank else []
        whole = call.shares(shares, mine, False, [mine]) if shares else None
        call.start(_calls.SCATTERV, whole, call.write(mine), None, root, self._equal_counts(mine))
        return call.end(outputs)

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> Work | None:
        call = self._call(outputs[0], opts)
        op, factor = reduction(opts)
        for mine, shares in zip(outputs, inputs, strict=True):
            counts = _counts(shares)
            if mine.is_cpu and min(counts) >= _LONG_SHARE and len(shares) == self._group.host.size:
                self._reduce_each(call, mine, shares, op, factor)
                continue
            kind = _calls.REDUCE_SCATTER if min(counts) == max(counts) else _calls.REDUCE_SCATTERV
            call.start(kind, call.read_all(shares, mine, factor), call.write(mine), op, 0, counts)
        return call.end(outputs)

    def _reduce_each(
        self, call: Call, mine: Tensor, shares: list[Tensor], op: int, factor: object
    ) -> None:
        """A reduce for each rank, which spares joining the shares."""
        out, storage = call.write(mine), mine.untyped_storage().data_ptr()
        aliases = [share.untyped_storage().data_ptr() == storage for share in shares]
        inputs = [call.read(s.clone() if alias else s, factor) for s, alias in zip(shares, aliases)]
        for root, data in enumerate(inputs):
            call.start(_calls.REDUCE, data, out, op, root)

    def reduce_scatter_single(self, mine: Tensor, whole: Tensor, opts: Any = None) -> Work | None:
        return self.reduce_scatter_single_coalesced([mine], [whole], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work | None:
        call = self._call(outputs[0], opts)
        op, factor = reduction(opts)
        for mine, whole in zip(outputs, inputs, strict=True):
            call.start(_calls.REDUCE_SCATTER, call.read(whole, factor), call.write(mine), op)
        return call.end(outputs)

    def alltoall(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work | None:
        like = inputs[0]
        call = self._call(like, opts)
        sent = call.shares(inputs, like, False, outputs)
        received = call.shares(outputs, like, True, [])
        call.start(_calls.ALLTOALLV, sent, received, None, None, _counts(inputs), _counts(outputs))
        return call.end(outputs)

    def _split_rows(self, tensor: Tensor, rows: list[int] | None) -> list[int]:
        size = self._group.host.size
        if not rows and len(tensor) % size:
            raise ValueError(f"{len(tensor)} rows do not divide equally among {size} ranks")
        if not rows:
            return [tensor.numel() // size] * size
        width = tensor.shape[1:].numel()
        return [count * width for count in rows]

    def all_to_all_single(
        self, output: Tensor, data: Tensor, out_rows: list[int], rows: list[int], opts: Any = None
    ) -> Work | None:
        """One rank's shares may be equal where another's are not, so all give counts."""
        call = self._call(data, opts)
        counts = self._split_rows(data, rows), self._split_rows(output, out_rows)
        call.start(_calls.ALLTOALLV, call.read(data), call.write(output), None, None, *counts)
        return call.end([output])

    allreduce_coalesced = allreduce_sparse = allreduce
