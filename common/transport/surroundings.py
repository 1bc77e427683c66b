"""What a process passes on to a cluster that it starts, and so to every other client of it."""

import errno
import math
import os
import socket
import sys
from contextlib import suppress

from msgspec import Struct

from ctxkeep.common.errors import Unavailable

_LIMITS = {
    "RLIMIT_FSIZE": "file size",
    "RLIMIT_AS": "memory",
    "RLIMIT_DATA": "data size",
    "RLIMIT_CPU": "processor time",
    "RLIMIT_NOFILE": "open files",
}
_ENOUGH_FILES = 4096  # each worker and each call is a connection


class Surroundings(Struct, frozen=True):
    """The limits of a process that it cannot lift, and its network."""

    limits: dict[str, int] = {}
    network: int = 0  # the namespace, on Linux
    interfaces: int = 0

    @classmethod
    def here(cls) -> "Surroundings":
        if sys.platform == "win32":
            return cls()
        import resource

        hard = {
            what: resource.getrlimit(getattr(resource, name))[1] for name, what in _LIMITS.items()
        }
        limits = {what: limit for what, limit in hard.items() if limit != resource.RLIM_INFINITY}
        limits["open files"] = min(limits.get("open files", _ENOUGH_FILES), _ENOUGH_FILES)
        try:
            return cls(limits, os.stat("/proc/self/ns/net").st_ino, len(socket.if_nameindex()))
        except OSError:
            return cls(limits)

    def tighter_than(self, other: "Surroundings") -> list[str]:
        """The limits that are lower here than in the other."""
        return [what for what, n in self.limits.items() if n < other.limits.get(what, math.inf)]

    def apart_from(self, other: "Surroundings") -> bool:
        """Whether the two have different loopbacks."""
        return bool(self.network and other.network and self.network != other.network)


def lift_limits() -> None:
    """Raise this process's soft limits as far as it may."""
    if sys.platform != "win32":
        import resource

        for name in _LIMITS:
            soft, hard = resource.getrlimit(kind := getattr(resource, name))
            wanted = hard
            if name == "RLIMIT_NOFILE":  # macOS refuses "unlimited" here
                wanted = max(soft, Surroundings.here().limits["open files"])
            with suppress(OSError, ValueError):
                resource.setrlimit(kind, (wanted, hard))


def check_loopback() -> None:
    """Raise Unavailable if there is no route to 127.0.0.1. This sends nothing."""
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect(("127.0.0.1", 9))
    except OSError as error:
        if error.errno in (errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL):
            raise Unavailable(
                f"ctxkeep's processes talk over loopback, which is down here: {error.strerror}"
            ) from None
