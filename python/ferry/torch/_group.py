"""A process group's communicators, and the world that the groups share."""

from __future__ import annotations

import atexit
import os
import zlib
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist

from .. import _core, _world
from .._communicator import Communicator
from .._window import Window
from ._store import exchange_through
from ._work import Outstanding

_groups: list[Group] = []
os.register_at_fork(after_in_child=_groups.clear)  # a DataLoader's workers inherit them


def _start_world(options: Any) -> _world.World:
    """As under gloo, work goes on while the program computes, or waits in another library."""
    rank, size = options.group_rank, options.group_size
    return _world.init(
        {"progress": os.environ.get("FERRY_PROGRESS") or "thread"},
        rank=rank,
        size=size,
        exchange=exchange_through(options.store, rank, size, options.timeout),
    )


class Group:
    """The default group founds a world, and later groups are communicators in it.

    Where the default group has another backend, so does each group that no founder contains.
    """

    def __init__(self, options: Any, founds: bool = False) -> None:
        self._store, self._is_default = options.store, not options.global_ranks_in_group
        self.backend: object = None  # kept alive here, where PyTorch holds only its C++ part
        self._ranks = list(options.global_ranks_in_group or range(options.group_size))
        founders = [
            group
            for group in _groups
            if group._communicator is group._world and set(self._ranks) <= set(group._ranks)
        ]
        self._communicator: Communicator
        if founders and not founds:
            founder = founders[-1]
            places = {rank: place for place, rank in enumerate(founder._ranks)}
            self._world: _world.World = founder._world
            tag = zlib.crc32(options.group_id.encode()) % _core.TAG_MAX
            self._communicator = self._world.create([places[rank] for rank in self._ranks], tag)
        else:
            self._communicator = self._world = _start_world(options)
        self.host = self._communicator._core
        self._name = options.group_id
        self.outstanding = Outstanding()
        self._on_device: Communicator | None = None
        self._stream: torch.cuda.Stream | None = None
        self.set_timeout(options.timeout.total_seconds())
        _groups.append(self)

    def options_without(self, excluded: list[int], timeout: timedelta) -> Any:
        """Those of the group of the other ranks. Shrinking the default group renumbers them."""
        kept = sorted(set(range(len(self._ranks))) - set(excluded))
        name = f"without {zlib.crc32(repr(excluded).encode())}"
        return SimpleNamespace(
            store=dist.PrefixStore(name, self._store),
            group_id=name,
            group_rank=kept.index(self.host.rank),
            group_size=len(kept),
            global_ranks_in_group=[] if self._is_default else [self._ranks[r] for r in kept],
            timeout=timeout,
        )

    def set_timeout(self, seconds: float) -> None:
        self._communicator.set_timeout(seconds)
        if self._on_device:
            self._on_device.set_timeout(seconds)

    def on_stream(self, stream: torch.cuda.Stream) -> _core.Comm:
        """The device communicator, which the group's first collective on a GPU makes."""
        if self._on_device is None or self._stream is None:
            with torch.cuda.device(stream.device):
                self._on_device = self._communicator.on_device(stream.cuda_stream)
        elif stream.device != self._stream.device:
            raise ValueError(
                f"this group works on {self._stream.device}: make another for {stream.device}"
            )
        elif stream.cuda_stream != self._stream.cuda_stream:
            self._on_device.set_stream(stream.cuda_stream)
        self._stream = stream
        return self._on_device._core

    def synchronize(self) -> None:
        """Waits for the collectives that this rank has enqueued, and raises their failure."""
        if self._on_device is not None and self._stream is not None:
            self._stream.synchronize()
            self._on_device.check()

    def abort(self) -> None:
        self._world.abort("the process group was aborted")
        self.close()

    def close(self) -> None:
        if self not in _groups:
            return
        _groups.remove(self)
        self.outstanding.close()
        if self._on_device:
            self._on_device.close()
        if self._communicator is not self._world:
            self._communicator.close()
        if all(group._world is not self._world for group in _groups):
            self._world.close()


def expose(tensor: torch.Tensor, group: dist.ProcessGroup | None = None) -> Window:
    """Collective: until the Window is closed, the group's ranks reach this CUDA tensor directly.

    Collectives on it, or on parts of it, then copy nothing through scratch memory.
    """
    name = getattr(group or dist.group.WORLD, "group_name", None)
    ours = next((each for each in reversed(_groups) if each._name == name), None)
    if ours is None or not tensor.is_cuda:
        raise ValueError("expose() takes a CUDA tensor, and a group whose backend is Ferry")
    ours.on_stream(torch.cuda.current_stream(tensor.device))
    assert ours._on_device is not None
    with torch.cuda.device(tensor.device):  # PyTorch exports only the current GPU's tensors
        return ours._on_device.expose(tensor.detach() if tensor.requires_grad else tensor)


@atexit.register
def _close_all() -> None:
    _world.abort_if_crashed()
    for group in _groups[::-1]:
        group.close()
