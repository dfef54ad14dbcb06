"""A communicator's collectives and messages on picklable objects."""

import array
import itertools
import pickle
import struct
from collections.abc import Sequence
from typing import Any

from . import _core
from ._calls import (
    ALLGATHER,
    ALLGATHERV,
    BCAST,
    GATHERV,
    RECV,
    RECV_ASIDE,
    SCATTERV,
    SEND,
    SEND_ASIDE,
)
from ._errors import ArgumentError
from ._transfers import ANY_SOURCE, ANY_TAG

# An object's message holds a mark, its pickle's length, and the tag under which that follows aside.
# So threads that receive at once cannot take each other's pickles.
_HEADER = struct.Struct("8sQQ")
_MARK = b"ferryobj"
_numbers = itertools.count()

# A bcast or allgather begins with each pickle's length and start, so a short one needs no second
# call. Unpickling ignores the padding.
_SHORT = 248
_START = struct.Struct(f"Q{_SHORT}s")


def _pickle(value: object) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def _unpickle_all(joined: bytearray, lengths: Sequence[int]) -> list[Any]:
    view = memoryview(joined)
    ends = itertools.accumulate(lengths)
    return [pickle.loads(view[end - length : end]) for length, end in zip(lengths, ends)]


class Objects:
    """The calls of a Communicator that move picklable objects.

    They trust every peer, since unpickling can run any code. No other call unpickles.
    """

    _host: _core.Comm

    def bcast_object(self, value: object = None, root: int = 0) -> Any:
        """Gives every rank the root's value. It unpickles, and so trusts the root."""
        host = self._host
        if host.rank == root:
            pickled = _pickle(value)
            host.call(BCAST, True, _START.pack(len(pickled), pickled), None, None, root)
            if len(pickled) > _SHORT:
                host.call(BCAST, True, pickled, None, None, root)
            return value
        data = bytearray(_START.size)
        host.call(BCAST, True, data, None, None, root)
        length, start = _START.unpack(data)
        if length <= _SHORT:
            return pickle.loads(start)
        data = bytearray(length)
        host.call(BCAST, True, data, None, None, root)
        return pickle.loads(data)

    def allgather_object(self, value: object) -> list[Any]:
        """Gives every rank all ranks' values. It unpickles, and so trusts every peer."""
        mine = _pickle(value)
        joined = bytearray(_START.size * self._host.size)
        self._host.call(ALLGATHER, True, _START.pack(len(mine), mine), joined)
        lengths, starts = zip(*_START.iter_unpack(joined))
        if max(lengths) <= _SHORT:
            return list(map(pickle.loads, starts))
        joined = bytearray(sum(lengths))
        self._host.call(ALLGATHERV, True, mine, joined, None, None, lengths)
        return _unpickle_all(joined, lengths)

    def gather_object(self, value: object, root: int = 0) -> list[Any] | None:
        """Gives the root all values, and the rest None. It unpickles, and so trusts every peer."""
        mine = _pickle(value)
        lengths = array.array("q", [0]) * self._host.size
        self._host.call(ALLGATHER, True, array.array("q", [len(mine)]), lengths)
        joined = bytearray(sum(lengths)) if self._host.rank == root else None
        self._host.call(GATHERV, True, mine, joined, None, root, lengths)
        return None if joined is None else _unpickle_all(joined, lengths)

    def scatter_object(self, values: Sequence[object] | None = None, root: int = 0) -> Any:
        """Gives rank r the root's values[r]. It unpickles, and so trusts the root."""
        size = self._host.size
        pickles = [b""] * size
        if self._host.rank == root:
            if values is None or len(values) != size:
                raise ArgumentError(f"scatter_object: the root must give {size} values")
            pickles = [_pickle(value) for value in values]
        lengths = array.array("q", map(len, pickles))
        self._host.call(BCAST, True, lengths, None, None, root)
        mine = bytearray(lengths[self._host.rank])
        self._host.call(SCATTERV, True, b"".join(pickles), mine, None, root, lengths)
        return pickle.loads(mine)

    def send_object(self, value: object, dest: int, tag: int = 0) -> None:
        """Sends a value to recv_object(). It may wait for that."""
        pickled = _pickle(value)
        number = next(_numbers) % _core.TAG_MAX
        self._host.call(SEND, True, _HEADER.pack(_MARK, len(pickled), number), None, tag, dest)
        self._host.call(SEND_ASIDE, True, pickled, None, number, dest)

    def recv_object(self, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Any:
        """Receives a value from send_object(). It unpickles, and so trusts the sender."""
        header = bytearray(_HEADER.size)
        source, _, _ = self._host.call(RECV, True, header, None, tag, source)
        mark, length, number = _HEADER.unpack(header)
        if mark != _MARK:
            raise ArgumentError(f"recv_object: rank {source} sent an array, and not an object")
        pickled = bytearray(length)
        self._host.call(RECV_ASIDE, True, pickled, None, number, source)
        return pickle.loads(pickled)
