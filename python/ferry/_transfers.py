"""A communicator's collectives and messages on arrays."""

import enum
from collections.abc import Iterable, Sequence
from typing import TypeAlias, TypeVar

from . import _core
from ._calls import (
    ALLGATHER,
    ALLGATHERV,
    ALLREDUCE,
    ALLTOALL,
    ALLTOALLV,
    BARRIER,
    BCAST,
    EXSCAN,
    GATHER,
    GATHERV,
    RECV,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTERV,
    SCAN,
    SCATTER,
    SCATTERV,
    SEND,
    SSEND,
)
from ._request import Message, Request

ANY_SOURCE = -1
ANY_TAG = -1

Array: TypeAlias = object  # whatever offers the buffer protocol or DLPack
Counts: TypeAlias = Sequence[int] | None
Messages: TypeAlias = Iterable[tuple[Array, int]]
A = TypeVar("A")


class Op(enum.IntEnum):
    """How a reduction combines elements. Of booleans, SUM is `or` and PROD is `and`."""

    SUM = _core.OPS["sum"]
    AVG = _core.OPS["avg"]
    PROD = _core.OPS["prod"]
    MIN = _core.OPS["min"]
    MAX = _core.OPS["max"]
    LAND = _core.OPS["land"]
    LOR = _core.OPS["lor"]
    LXOR = _core.OPS["lxor"]
    BAND = _core.OPS["band"]
    BOR = _core.OPS["bor"]
    BXOR = _core.OPS["bxor"]
    REPLACE = _core.OPS["replace"]


class Transfers:
    """The calls of a Communicator that move arrays.

    An array is contiguous in C order, and only its type and its number of elements count. A
    collective returns the array that it wrote: `out`, or `data` itself where there is no `out`.
    Shares are equal, unless all ranks pass `counts`, with each rank's number of elements.

    Each call has a twin that begins with i and returns a Request. Ranks may differ in which they use.
    """

    _core: _core.Comm

    def barrier(self) -> None:
        """Returns once every rank has called it."""
        self._core.call(BARRIER, True)

    def ibarrier(self) -> Request:
        """Starts barrier()."""
        return Request(self._core.call(BARRIER, False))

    def bcast(self, data: A, root: int = 0) -> A:
        """Every rank's `data` becomes the root's."""
        self._core.call(BCAST, True, data, None, None, root)
        return data

    def ibcast(self, data: Array, root: int = 0) -> Request:
        """Starts bcast()."""
        return Request(self._core.call(BCAST, False, data, None, None, root))

    def allreduce(self, data: A, out: A | None = None, *, op: Op = Op.SUM) -> A:
        """Every rank gets all ranks' `data` combined, with the same bits."""
        self._core.call(ALLREDUCE, True, data, out, op)
        return data if out is None else out

    def iallreduce(self, data: Array, out: Array | None = None, *, op: Op = Op.SUM) -> Request:
        """Starts allreduce()."""
        return Request(self._core.call(ALLREDUCE, False, data, out, op))

    def reduce(self, data: A, out: A | None = None, root: int = 0, *, op: Op = Op.SUM) -> A:
        """The root gets all ranks' `data` combined. Nothing is written on the others."""
        self._core.call(REDUCE, True, data, out, op, root)
        return data if out is None else out

    def ireduce(
        self, data: Array, out: Array | None = None, root: int = 0, *, op: Op = Op.SUM
    ) -> Request:
        """Starts reduce()."""
        return Request(self._core.call(REDUCE, False, data, out, op, root))

    def scan(self, data: A, out: A | None = None, *, op: Op = Op.SUM) -> A:
        """Rank r gets the `data` of ranks 0 to r combined."""
        self._core.call(SCAN, True, data, out, op)
        return data if out is None else out

    def iscan(self, data: Array, out: Array | None = None, *, op: Op = Op.SUM) -> Request:
        """Starts scan()."""
        return Request(self._core.call(SCAN, False, data, out, op))

    def exscan(self, data: A, out: A | None = None, *, op: Op = Op.SUM) -> A:
        """Rank r gets the `data` of ranks 0 to r - 1 combined. Nothing is written on rank 0."""
        self._core.call(EXSCAN, True, data, out, op)
        return data if out is None else out

    def iexscan(self, data: Array, out: Array | None = None, *, op: Op = Op.SUM) -> Request:
        """Starts exscan()."""
        return Request(self._core.call(EXSCAN, False, data, out, op))

    def reduce_scatter(self, data: Array, out: A, *, op: Op = Op.SUM, counts: Counts = None) -> A:
        """`data` holds a share for every rank, and rank r gets everyone's share r combined."""
        kind = REDUCE_SCATTER if counts is None else REDUCE_SCATTERV
        self._core.call(kind, True, data, out, op, None, counts)
        return out

    def ireduce_scatter(
        self, data: Array, out: Array, *, op: Op = Op.SUM, counts: Counts = None
    ) -> Request:
        """Starts reduce_scatter()."""
        kind = REDUCE_SCATTER if counts is None else REDUCE_SCATTERV
        return Request(self._core.call(kind, False, data, out, op, None, counts))

    def allgather(self, data: Array, out: A, *, counts: Counts = None) -> A:
        """Every rank gets all ranks' `data`, in rank order."""
        kind = ALLGATHER if counts is None else ALLGATHERV
        self._core.call(kind, True, data, out, None, None, counts)
        return out

    def iallgather(self, data: Array, out: Array, *, counts: Counts = None) -> Request:
        """Starts allgather()."""
        kind = ALLGATHER if counts is None else ALLGATHERV
        return Request(self._core.call(kind, False, data, out, None, None, counts))

    def gather(
        self, data: Array, out: A | None, root: int = 0, *, counts: Counts = None
    ) -> A | None:
        """The root gets all ranks' `data`, in rank order. The others' `out` is ignored."""
        kind = GATHER if counts is None else GATHERV
        self._core.call(kind, True, data, out, None, root, counts)
        return out

    def igather(
        self, data: Array, out: Array | None, root: int = 0, *, counts: Counts = None
    ) -> Request:
        """Starts gather()."""
        kind = GATHER if counts is None else GATHERV
        return Request(self._core.call(kind, False, data, out, None, root, counts))

    def scatter(self, data: Array | None, out: A, root: int = 0, *, counts: Counts = None) -> A:
        """Rank r gets share r of the root's `data`. The others' `data` is ignored."""
        kind = SCATTER if counts is None else SCATTERV
        self._core.call(kind, True, data, out, None, root, counts)
        return out

    def iscatter(
        self, data: Array | None, out: Array, root: int = 0, *, counts: Counts = None
    ) -> Request:
        """Starts scatter()."""
        kind = SCATTER if counts is None else SCATTERV
        return Request(self._core.call(kind, False, data, out, None, root, counts))

    def alltoall(
        self, data: Array, out: A, *, counts: Counts = None, out_counts: Counts = None
    ) -> A:
        """Share j of rank i's `data` becomes share i of rank j's `out`.

        Shares that differ need both `counts`, for `data`, and `out_counts`.
        """
        kind = ALLTOALL if counts is None and out_counts is None else ALLTOALLV
        self._core.call(kind, True, data, out, None, None, counts, out_counts)
        return out

    def ialltoall(
        self, data: Array, out: Array, *, counts: Counts = None, out_counts: Counts = None
    ) -> Request:
        """Starts alltoall()."""
        kind = ALLTOALL if counts is None and out_counts is None else ALLTOALLV
        return Request(self._core.call(kind, False, data, out, None, None, counts, out_counts))

    def send(self, data: Array, dest: int, tag: int = 0, *, synchronous: bool = False) -> None:
        """Sends `data`. It may wait for the receive, and a synchronous send always does."""
        self._core.call(SSEND if synchronous else SEND, True, data, None, tag, dest)

    def isend(self, data: Array, dest: int, tag: int = 0, *, synchronous: bool = False) -> Request:
        """Starts send()."""
        return Request(
            self._core.call(SSEND if synchronous else SEND, False, data, None, tag, dest)
        )

    def recv(self, out: Array, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Message:
        """Receives a message's bytes into the start of `out`. Types are not compared."""
        return tuple.__new__(Message, self._core.call(RECV, True, out, None, tag, source))

    def irecv(self, out: Array, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        """Starts recv()."""
        return Request(self._core.call(RECV, False, out, None, tag, source))

    def exchange(self, sends: Messages = (), receives: Messages = ()) -> None:
        """Runs sends and receives together, each given as (array, rank). On a GPU it enqueues them.

        They match only those of other exchanges. A rank's nth send to another meets that rank's nth
        receive from it, and the world fails unless the two have the same number of bytes.
        """
        self.iexchange(sends, receives).wait()

    def iexchange(self, sends: Messages = (), receives: Messages = ()) -> Request:
        """Starts exchange()."""
        from ._arrays import measure

        messages = []
        for is_send, pairs in ((True, sends), (False, receives)):
            for data, rank in pairs:
                region, nbytes = measure(data, not is_send, self._core.stream)
                messages.append((is_send, region[0], nbytes, rank, region))
        return Request(self._core.exchange(tuple(messages)))

    def probe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Message | None:
        """The message that such a receive would get now, or None. It never waits."""
        found = self._core.probe(source, tag)
        return found and Message(*found)
