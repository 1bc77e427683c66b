"""The thread that keeps the store within `keep_days` and `max_store_size`."""

import math
import threading
import time
from contextlib import suppress

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import Error
from ctxkeep.common.wire.index import LIMITS_LAST, KeepWithin, Prune
from ctxkeep.workers.index.store.database import Database
from ctxkeep.workers.index.upkeep import chores
from ctxkeep.workers.index.upkeep.erasing import Eraser

_LOOK_EVERY = 1.0  # seconds
_AT_LEAST_EVERY = 600.0  # what was spared may since have become free to go
_ROOM = 0.1  # of the size is freed at once, so that not every write is followed by a prune
_LONGEST = 3600.0


class Limits:
    """Prunes for as long as clients go on naming limits. So a limit that is removed soon ends."""

    def __init__(self, database: Database, eraser: Eraser) -> None:
        self._database, self._eraser = database, eraser
        self._limits, self._until = KeepWithin(None, None), 0.0
        self._pruned, self._left = -math.inf, 0  # the time of the last prune, and the size after it
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._lock = threading.Lock()

    def renew(self, limits: KeepWithin) -> None:
        with self._lock:
            if limits != self._limits:
                self._pruned, self._left = -math.inf, 0
            self._limits, self._until = limits, time.monotonic() + LIMITS_LAST
            if self._thread.ident is None:
                self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(2)

    def _run(self) -> None:
        while not self._stopping.wait(_LOOK_EVERY):
            if time.monotonic() < self._until and self._database.is_open:
                with suppress(Error):  # the next attempt may find the disk or the store in order
                    self._prune_if_due(self._limits, Deadline.after(_LONGEST, self._stopping))

    def _prune_if_due(self, limits: KeepWithin, deadline: Deadline) -> None:
        with self._database.reading(deadline) as db:
            size = chores.file_bytes(db)
        since, most = time.monotonic() - self._pruned, limits.size
        is_over = most is not None and size > most
        has_grown = size > self._left * (1 + _ROOM / 2) or since > _AT_LEAST_EVERY
        has_aged = limits.age is not None and since > min(_AT_LEAST_EVERY, limits.age / 10)
        if (is_over and has_grown) or has_aged:
            self._pruned, self._left = time.monotonic(), size
            before = None if limits.age is None else time.time() - limits.age
            aim = int((most or 0) * (1 - _ROOM)) if is_over else None
            self._left = self._eraser.prune(
                Prune(None, before, aim, False, True), deadline
            ).bytes_after
