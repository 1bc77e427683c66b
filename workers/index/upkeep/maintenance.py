"""Erasing, checking and repairing. Long jobs go in short steps, between other writes."""

import sqlite3
import time
from itertools import groupby

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput, StoreError
from ctxkeep.common.wire.index import Erased, Forget, Prune
from ctxkeep.workers.index.search import sieve
from ctxkeep.workers.index.store import lookups, records, run_markers
from ctxkeep.workers.index.store.database import Database
from ctxkeep.workers.index.upkeep import indexing
from ctxkeep.workers.index.upkeep.indexer import Indexer


class Upkeep:
    def __init__(self, database: Database, indexer: Indexer) -> None:
        self._database, self._indexer = database, indexer

    def forget(self, request: Forget, deadline: Deadline) -> Erased:
        with self._database.reading(deadline) as db:
            query = f"SELECT id, chars FROM sources WHERE ref = :ref AND {lookups.IN_PROJECT}"
            rows = db.execute(query, {"ref": request.ref, "project": request.project}).fetchall()
            if not rows:  # an erased ref may be forgotten again, to finish an interrupted erasure
                lookups.find(db, request.project, request.ref)
            before = _pages(db)
        return Erased(1, rows[0][1], 0, before, self._erase([rows[0][0]], [], deadline))

    def prune(self, request: Prune, deadline: Deadline) -> Erased:
        with self._database.reading(deadline) as db:
            before = _pages(db)
            idle = db.execute(
                f"SELECT project, conversation FROM journal WHERE {lookups.IN_PROJECT}"
                " GROUP BY project, conversation HAVING max(created) < :before",
                {"project": request.project, "before": request.before},
            ).fetchall()
            chosen, size = _oldest(db, request.project, request.before or 0, request.max_size)
        count, chars = len(chosen), sum(chosen.values())
        while not request.dry_run:
            size = self._erase(list(chosen), idle, deadline)
            # A source's share of the index is an estimate, so look again.
            with self._database.reading(deadline) as db:
                chosen, _ = _oldest(db, request.project, 0, request.max_size)
            if not chosen:
                break
            count, chars = count + len(chosen), chars + sum(chosen.values())
        return Erased(count, chars, len(idle), before, size)

    def probe(self, deadline: Deadline) -> None:
        """Raises StoreError unless the store takes a write, finds it and is sound."""
        with self._database.writing() as db:
            db.execute("INSERT INTO words (rowid, title, body) VALUES (0, '', 'probing')")
            found = db.execute("SELECT 1 FROM words WHERE words MATCH 'probe' AND rowid = 0")
            if not found.fetchone():
                raise sqlite3.DatabaseError("the search index does not find what is written")
            db.execute(
                "INSERT INTO words (words, rowid, title, body) VALUES ('delete', 0, '', 'probing')"
            )
        with self._database.reading(deadline) as db:
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(f"the file is damaged ({' '.join(verdict.split())})")
        with self._database.writing() as db:
            db.execute("INSERT INTO words (words) VALUES ('integrity-check')")

    def reindex(self, deadline: Deadline) -> None:
        with self._database.writing() as db:
            indexing.start_over(db)
        self._settle(deadline)

    def _erase(
        self, sources: list[int], conversations: list[tuple[int, str]], deadline: Deadline
    ) -> int:
        """Leave no trace in the file or its WAL. Returns the size of the store."""
        with self._database.writing() as db:
            query = "SELECT lane FROM blocks JOIN indexed ON block = id WHERE source = ?"
            lanes = {lane for source in sources for (lane,) in db.execute(query, (source,))}
            for source in sources:
                records.withdraw(db, source, "erased")
            db.executemany(
                "DELETE FROM journal WHERE project = ? AND conversation = ?", conversations
            )
        with self._database.writing() as db:
            run_markers.rebuild(db, self._database.folder)
        self._settle(deadline)
        for _, band in groupby(sorted(lanes), sieve.band_of):
            with self._database.writing() as db:
                indexing.refresh_lanes(db, list(band))
        # FTS5 only marks a row as deleted; its words go when all segments are merged into one.
        pages, changed = -500, 2
        while changed >= 2:
            self._give_way(deadline)
            with self._database.writing() as db:
                changed = -db.total_changes
                db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (pages,))
                pages, changed = 500, changed + db.total_changes
        while True:
            self._give_way(deadline)
            with self._database.writing(transaction=False) as db:
                db.executescript("PRAGMA incremental_vacuum(4000)")
                free = db.execute("PRAGMA freelist_count").fetchone()[0]
                if not free and self._database.empty_wal(db, timeout=0.2):
                    return self._database.size()
            if deadline.left < 1:
                raise StoreError("a reader holds erased text in the WAL; close it and repeat this")

    def _settle(self, deadline: Deadline) -> None:
        """Do the work that is queued now; what arrives meanwhile need not be waited for."""
        with self._database.reading(deadline) as db:
            (newest,) = db.execute("SELECT max(id) FROM blocks").fetchone()
        query = "SELECT 1 FROM backlog WHERE block <= ? UNION ALL SELECT 1 FROM doomed LIMIT 1"
        while True:
            self._give_way(deadline)
            with self._database.writing() as db:
                indexing.purge_erased(db)
                if not db.execute(query, (newest,)).fetchone():
                    return
            self._indexer.step()

    def _give_way(self, deadline: Deadline) -> None:
        deadline.check("working on the store; repeat the command to finish", "unknown")
        if self._database.waiting:
            time.sleep(0.001)


def _pages(db: sqlite3.Connection) -> int:
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(db.execute(query).fetchone()[0])


def _oldest(
    db: sqlite3.Connection, project: str | None, before: float, max_size: int | None
) -> tuple[dict[int, int], int]:
    """The sources to erase, with their characters, and an estimate of the size that is left."""
    rows = db.execute(
        f"SELECT id, created, chars, {lookups.IN_PROJECT},"
        " (SELECT total(length(data)) FROM blocks WHERE source = sources.id)"
        " FROM sources WHERE state IN ('live', 'superseded') ORDER BY created",
        {"project": project},
    ).fetchall()
    free = db.execute(
        "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    )
    size = float(_pages(db) - free.fetchone()[0])
    growth = size / (sum(row[4] for row in rows) or 1)
    chosen = {}
    for id, created, chars, in_project, packed in rows:
        if in_project and (created < before or (max_size is not None and size > max_size)):
            chosen[id] = chars
            size -= packed * growth
    if max_size is not None and size > max_size and not all(row[3] for row in rows):
        raise BadInput("other projects alone take more than that size; prune all projects instead")
    return chosen, max(0, round(size))
