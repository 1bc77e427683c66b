"""Watches the broker while a call waits for it."""

import time
from contextlib import suppress

from ctxkeep.common.transport.folder import Address, ClusterFolder

HUNG_BROKER = 15.0  # seconds without a heartbeat
_EVERY = 0.04
_LONGEST_PAUSE = 2.0  # silence counts only while somebody keeps looking


class Watchdog:
    """Follows the broker's heartbeat, which is the time stamp of its connection file."""

    def __init__(self) -> None:
        self._beat = self._changed_at = self._looked_at = 0.0

    def finds_dead(self, folder: ClusterFolder, address: Address) -> bool:
        """Whether the broker is dead and has no successor. Kills one that is silent too long."""
        now = time.monotonic()
        if (pause := now - self._looked_at) <= _EVERY:
            return False
        self._looked_at = now
        with suppress(OSError):
            beat = folder.connection.stat().st_mtime
            if beat != self._beat or pause > _LONGEST_PAUSE:
                self._beat, self._changed_at = beat, now
        if folder.address() != address:
            return False
        process = address.process()
        if process and now - self._changed_at > HUNG_BROKER:
            with suppress(Exception):
                process.kill()
        return process is None
