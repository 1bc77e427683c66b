"""The thread that indexes and purges after a write has been answered."""

import threading
from collections import Counter

from apsw import Connection

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import StoreError
from ctxkeep.workers.index.store import lookups, records, uploads
from ctxkeep.workers.index.store.database import Database
from ctxkeep.workers.index.upkeep import chores, indexing, purging

_QUIET = 1.0  # seconds without a write, after which the file is compacted
_LAST_STEP = 2.0  # seconds that `stop` waits, which outlasts a wait for another program's lock


class Indexer:
    """Works through the backlog and the chores in short transactions, and lets writes go first."""

    def __init__(self, database: Database) -> None:
        self.error: str | None = None
        self.erasing = threading.Lock()  # while this is held, work that can wait does
        self._database = database
        self._work = threading.Event()
        self._progress = threading.Condition()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._stopping = False
        self._steps = 0
        self._awaited: Counter[int] = Counter()  # projects in which a search is waiting
        self._follow_ups: Counter[tuple[str, records.FollowUp]] = Counter()

    def start(self) -> None:
        self._work.set()
        self._thread.start()

    def stop(self) -> None:
        """End the thread after its current step, so that it cannot open the store again."""
        self._stopping = True
        self._work.set()
        self._thread.join(_LAST_STEP)

    def wake(self) -> None:
        self._work.set()

    def note_follow_up(self, ref: str, action: records.FollowUp, chars: int) -> None:
        """Count a lookup for `stats`, without making it wait for a write."""
        with self._progress:
            self._follow_ups[ref, action] += chars

    def write_follow_ups(self) -> None:
        with self._progress:
            noted, self._follow_ups = self._follow_ups, Counter()
        if noted:
            with self._database.writing() as db:
                records.add_follow_ups(db, noted)

    def catch_up(self, project: str | None, deadline: Deadline, timeout: float) -> None:
        """Wait until the project has no backlog, and have it indexed first meanwhile."""
        until, owners = deadline.at_most(timeout), "" if project is None else f"AND {lookups.OWN}"
        query = f"SELECT project FROM backlog WHERE later = 0 {owners} LIMIT 1"
        while True:
            steps = self._steps
            with self._database.reading(deadline) as db:
                behind = db.execute(query, {"project": project}).get
            if behind is None or self.error or until.left <= 0 or until.cancelled:
                return
            with self._progress:
                self._awaited[behind] += 1
                if self._steps == steps:
                    self._progress.wait(min(0.2, until.left))
                self._awaited -= Counter([behind])

    def step(self) -> bool:
        """Do one transaction's worth of the most pressing work. Returns whether there was any."""
        with self._database.writing() as db:
            worked = self._index(db, later=False)
            if not worked and not self.erasing.locked():
                worked = purging.step(db) or self._index(db, later=True) or chores.merge_step(db)
        with self._progress:
            self._steps += 1
            self._progress.notify_all()
        return worked

    def abandon_orphans(self) -> None:
        """Doom the uploads that nobody will commit."""
        with self._database.reading(Deadline.after(None)) as db:
            orphans = uploads.orphans(db)
        if orphans:
            with self._database.writing() as db:
                for upload in orphans:
                    uploads.abandon(db, upload)
            self.wake()

    def _index(self, db: Connection, *, later: bool) -> bool:
        with self._progress:
            awaited = list(self._awaited)
        query = "SELECT project FROM backlog WHERE later = ?1 AND (?2 IS NULL OR project = ?2)"
        behind = (db.execute(f"{query} LIMIT 1", (later, each)).get for each in [*awaited, None])
        if not (project := next(filter(None, behind), None)):
            return False

        def interrupted() -> bool:
            others = self._awaited and project not in self._awaited
            return bool(others or self._database.waiting or self._stopping)

        indexing.advance(db, project, later, interrupted)
        return True

    def _run(self) -> None:
        while True:
            woken = self._work.wait(_QUIET)
            self._work.clear()
            if self._stopping:
                return
            try:
                while (woken or self.error) and not self._stopping and self.step():
                    self.error = None
                    self._database.give_way()
                self.error = None
                self.write_follow_ups()
                if not woken:
                    self._tidy()
            except StoreError as error:
                self.error = str(error)
            except Exception as error:
                self.error = f"indexing failed ({type(error).__name__}); run `ctxkeep doctor`"

    def _tidy(self) -> None:
        if not self._database.is_open:  # a store that was removed is not made again unasked
            return
        self.abandon_orphans()
        with self._database.reading(Deadline.after(None)) as db:
            due = chores.is_due(db, "compact")
        if due:
            chores.compact_step(self._database)
