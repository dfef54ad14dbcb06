"""The C module, python/core. Ranks, tags, types and operations are those of ferry.h."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, overload

TYPES: dict[str, int]
OPS: dict[str, int]
CALLS: dict[str, int]  # the collectives, and send, ssend, recv, send_aside and recv_aside
TAG_MAX: int
VERSION: str

# Address, count, type, Ferry's elements in each counted one, and what keeps the memory.
Region: TypeAlias = tuple[int, int, int, int, object]
# The same for shares that lie apart, at these offsets.
Scattered: TypeAlias = tuple[int, int, int, int, object, list[int]]
# Source, tag and bytes.
Received: TypeAlias = tuple[int, int, int]

def opaque(size: int, /) -> int: ...
def init(
    settings: str,
    rank: int,
    ranks: int,
    group: str | None,
    exchange: Callable[[bytes], bytes] | None,
    address: str | None,
    secret: str | None,
    watched: bool,
    /,
) -> Comm: ...

class Request:
    def wait(self, seconds: float | None, /) -> bool: ...
    def result(self) -> Received | None: ...
    def withdraw(self) -> bool: ...

class Memory:
    exports: int
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def access(
        self,
        rank: int,
        offset: int,
        count: int,
        data: int,
        out: int,
        expected: int,
        type: int,
        op: int,
        /,
    ) -> None: ...
    def flush(self, only_local: bool, rank: int = ..., /) -> None: ...
    def part(self, rank: int, /) -> tuple[int, int]: ...  # the address or 0, and the bytes
    def fence(self) -> None: ...
    def free(self) -> None: ...

class Comm:
    rank: int
    size: int
    stream: int | None
    @overload
    def call(
        self,
        kind: int,
        waits: Literal[True],
        data: object = None,
        out: object = None,
        op_or_tag: int | None = None,
        rank: int | None = None,
        counts: Sequence[int] | None = None,
        out_counts: Sequence[int] | None = None,
        /,
    ) -> Any: ...  # as Request.result()
    @overload
    def call(
        self,
        kind: int,
        waits: Literal[False],
        data: object = None,
        out: object = None,
        op_or_tag: int | None = None,
        rank: int | None = None,
        counts: Sequence[int] | None = None,
        out_counts: Sequence[int] | None = None,
        /,
    ) -> Request: ...
    # As call(), with a Region in place of each array.
    def call_on_regions(self, kind: int, waits: bool, /, *arguments: object) -> Any: ...
    # Starts a group. Each message is (sends, address, bytes, rank, what keeps the memory).
    def exchange(self, messages: tuple[tuple[bool, int, int, int, object], ...], /) -> Request: ...
    def allocate(self, size: int, is_window: bool, over: Region | None = None, /) -> Memory: ...
    # Grows, or with 0 ranks shrinks.
    def go_on(
        self, ranks: int, seconds: float, address: str | None, secret: str | None, watched: bool, /
    ) -> Comm: ...
    # The world's generation, and each rank's old rank or -1.
    def lineage(self) -> tuple[int, list[int]]: ...
    def split(self, color: int, key: int, /) -> Comm | None: ...
    def create(self, ranks_as_c_ints: bytes, tag: int, /) -> Comm: ...
    def on_device(self, stream: int, /) -> Comm: ...
    def set_stream(self, stream: int, /) -> None: ...
    def set_timeout(self, seconds: float, /) -> None: ...
    def check(self) -> None: ...
    def abort(self, message: str, /) -> None: ...
    def probe(self, source: int, tag: int, /) -> Received | None: ...
    # The backend, the number of hosts, and this rank's host and local rank.
    def facts(self) -> tuple[str, int, int, int]: ...
    def close(self) -> None: ...
