"""Lets the ranks of a new world meet through PyTorch's store."""

import itertools
import time
import uuid
from collections.abc import Callable
from datetime import timedelta

import torch.distributed as dist

from .._errors import WorldTimeoutError


def _agree_on_prefix(store: dist.Store, rank: int, size: int, timeout: timedelta) -> str:
    """A prefix for keys that no earlier attempt has used.

    After a restart the store may still hold the dead processes' keys, and nodes differ in their
    counts of restarts. So each rank asks with a fresh name, and rank 0 answers to every name that it
    sees, until all have confirmed under its own.
    """
    name = uuid.uuid4().hex
    if rank > 0:
        store.set(f"ferry/asks/{rank}", name)
        store.wait([f"ferry/{name}"], timeout)
        prefix: str = store.get(f"ferry/{name}").decode()
        store.set(f"{prefix}/confirmed/{rank}", "")
        return prefix

    prefix = f"ferry/{name}"
    deadline = time.monotonic() + timeout.total_seconds()
    missing = list(range(1, size))
    while missing := [r for r in missing if not store.check([f"{prefix}/confirmed/{r}"])]:
        if time.monotonic() > deadline:
            raise WorldTimeoutError(f"ranks {missing} have not joined after {timeout}", missing[0])
        for key in (f"ferry/asks/{r}" for r in missing):
            if store.check([key]):
                store.set(f"ferry/{store.get(key).decode()}", prefix)
        time.sleep(0.005)
    return prefix


def exchange_through(
    store: dist.Store, rank: int, size: int, timeout: timedelta
) -> Callable[[bytes], bytes]:
    """An `exchange` for ferry.init(). Its first call meets the others, where Ctrl-C can end it."""
    steps = itertools.count()
    prefix = ""

    def exchange(mine: bytes) -> bytes:
        nonlocal prefix
        prefix = prefix or _agree_on_prefix(store, rank, size, timeout)
        step = next(steps)
        keys = [f"{prefix}/{step}/{each}" for each in range(size)]
        store.set(keys[rank], mine)
        store.wait(keys, timeout)
        return b"".join(store.multi_get(keys))

    return exchange
