"""The thread that indexes after a write has been answered."""

import threading
import time
from collections import Counter

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import StoreError
from ctxkeep.workers.index.store import records, run_markers
from ctxkeep.workers.index.store.database import Database
from ctxkeep.workers.index.upkeep import indexing

_ABANDONED = 86_400  # seconds until an upload that was never committed is removed


class Indexer:
    def __init__(self, database: Database) -> None:
        self.error: str | None = None
        self._database = database
        self._work = threading.Event()
        self._progress = threading.Condition()
        self._steps = 0
        self._awaited: Counter[int] = Counter()  # projects in which a search is waiting
        self._recalled: Counter[str] = Counter()

    def start(self) -> None:
        self._work.set()
        threading.Thread(target=self._run, daemon=True).start()

    def wake(self) -> None:
        self._work.set()

    def recalled(self, ref: str, chars: int) -> None:
        with self._progress:
            self._recalled[ref] += chars

    def write_recalled(self) -> None:
        with self._progress:
            recalled, self._recalled = self._recalled, Counter()
        if recalled:
            with self._database.writing() as db:
                records.add_recalled(db, recalled)

    def catch_up(self, project: str | None, deadline: Deadline, timeout: float) -> None:
        """Wait until the project has no backlog, and have it indexed first meanwhile."""
        until = deadline.at_most(timeout)
        while True:
            steps = self._steps
            with self._database.reading(deadline) as db:
                row = db.execute(
                    "SELECT id FROM projects WHERE (?1 IS NULL OR path = ?1)"
                    " AND EXISTS (SELECT 1 FROM backlog WHERE project = id) LIMIT 1",
                    (project,),
                ).fetchone()
            if row is None or self.error or until.left <= 0 or until.cancelled:
                return
            with self._progress:
                self._awaited[row[0]] += 1
                if self._steps == steps:
                    self._progress.wait(min(0.2, until.left))
                self._awaited -= Counter(row)

    def step(self) -> bool:
        """One transaction's worth of work. Returns whether there was any."""
        with self._progress:
            awaited = list(self._awaited)
        with self._database.writing() as db:
            first = "SELECT project FROM backlog WHERE project = ? LIMIT 1"
            row = next(filter(None, (db.execute(first, (p,)).fetchone() for p in awaited)), None)
            if row := row or db.execute("SELECT project FROM backlog LIMIT 1").fetchone():
                project = row[0]

                def interrupted() -> bool:
                    others = self._awaited and project not in self._awaited
                    return bool(others or self._database.waiting)

                indexing.advance(db, project, interrupted)
            worked = bool(row) or indexing.purge_erased(db)
        with self._progress:
            self._steps += 1
            self._progress.notify_all()
        return worked

    def _run(self) -> None:
        swept = False
        while True:
            woken = self._work.wait(1)
            self._work.clear()
            try:
                if not swept:
                    swept = self._tidy()
                while (woken or self.error) and self.step():
                    self.error = None
                    if self._database.waiting:
                        time.sleep(0.001)  # locks are not fair: let the waiting write go first
                self.error = None
                self.write_recalled()
            except StoreError as error:
                self.error = str(error)
            except Exception as error:
                self.error = f"indexing failed ({type(error).__name__}); run `ctxkeep doctor`"

    def _tidy(self) -> bool:
        with self._database.writing() as db:
            query = "SELECT id FROM sources WHERE state = 'uploading' AND created < ?"
            for (source,) in db.execute(query, (time.time() - _ABANDONED,)).fetchall():
                records.withdraw(db, source, "erased")
            run_markers.rebuild(db, self._database.folder)
        return True
