"""An exception for each of Ferry's statuses."""

from typing import NoReturn


class Error(RuntimeError):
    """Any failure of Ferry's. `rank` is the rank in the world that it concerns, or None."""

    def __init__(self, message: str, rank: int | None = None) -> None:
        super().__init__(message, rank)
        self.rank = rank

    def __str__(self) -> str:
        return str(self.args[0])


class ArgumentError(Error, ValueError):
    """The call was wrong. It started nothing, and everything stays usable."""


class ConfigError(Error):
    """A setting or the launcher's environment is wrong."""


class PluginError(Error):
    """A plugin is missing or broken, or none accepts these ranks."""


class UnsupportedError(Error):
    """The call is valid, but not possible here."""


class ResourceError(Error):
    """Memory, descriptors or the like ran out."""


class TruncatedError(Error):
    """A message was longer than its array. `rank` is its sender, in the communicator."""


class MismatchError(Error):
    """Ranks disagree about a collective or a setting. The world has failed."""


class WorldTimeoutError(Error):
    """A wait outlasted the communicator's timeout. The world has failed."""


class PeerLostError(Error):
    """A rank died, or closed its world while it was awaited. The world has failed."""


class AbortedError(Error):
    """A rank aborted, or left its world through an exception. The world has failed."""


class TransportError(Error):
    """The transport failed, and the world with it."""


_BY_STATUS = {
    "FERRY_ERR_ARGUMENT": ArgumentError,
    "FERRY_ERR_CONFIG": ConfigError,
    "FERRY_ERR_PLUGIN": PluginError,
    "FERRY_ERR_UNSUPPORTED": UnsupportedError,
    "FERRY_ERR_RESOURCE": ResourceError,
    "FERRY_ERR_TRUNCATED": TruncatedError,
    "FERRY_ERR_MISMATCH": MismatchError,
    "FERRY_ERR_TIMEOUT": WorldTimeoutError,
    "FERRY_ERR_PEER_LOST": PeerLostError,
    "FERRY_ERR_ABORTED": AbortedError,
    "FERRY_ERR_TRANSPORT": TransportError,
}


def fail(status: str, message: str, rank: int) -> NoReturn:
    """The C module raises through this."""
    raise _BY_STATUS.get(status, Error)(message, rank if rank >= 0 else None)
