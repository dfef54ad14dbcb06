"""Ferry: communication between the ranks of a parallel program.

    with ferry.init() as world:
        world.allreduce(gradients, op=ferry.Op.AVG)

The PyTorch backend is in ferry.torch.
"""

from ._communicator import Communicator
from ._core import TAG_MAX
from ._core import VERSION as __version__
from ._errors import (
    AbortedError,
    ArgumentError,
    ConfigError,
    Error,
    MismatchError,
    PeerLostError,
    PluginError,
    ResourceError,
    TransportError,
    TruncatedError,
    UnsupportedError,
    WorldTimeoutError,
)
from ._request import Message, Request
from ._transfers import ANY_SOURCE, ANY_TAG, Op
from ._window import DeviceArray, Window
from ._world import World, init, run_threads

__all__ = [
    "ANY_SOURCE",
    "ANY_TAG",
    "TAG_MAX",
    "AbortedError",
    "ArgumentError",
    "Communicator",
    "ConfigError",
    "DeviceArray",
    "Error",
    "Message",
    "MismatchError",
    "Op",
    "PeerLostError",
    "PluginError",
    "Request",
    "ResourceError",
    "TransportError",
    "TruncatedError",
    "UnsupportedError",
    "Window",
    "World",
    "WorldTimeoutError",
    "__version__",
    "init",
    "run_threads",
]
