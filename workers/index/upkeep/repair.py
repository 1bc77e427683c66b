"""What `doctor` asks for: checking the store, and rebuilding its index."""

import apsw

from ctxkeep.common.deadline import Deadline
from ctxkeep.workers.index.store import word_index
from ctxkeep.workers.index.store.database import Database
from ctxkeep.workers.index.upkeep import indexing
from ctxkeep.workers.index.upkeep.indexer import Indexer


def probe(database: Database, deadline: Deadline) -> None:
    """Raise StoreError unless the store takes a write, finds it and is sound."""
    with database.writing() as db:
        word_index.add(db, [row := word_index.WordRow(0, "", "probing")])
        if not db.execute("SELECT 1 FROM words WHERE words MATCH 'probe' AND rowid = 0").get:
            raise apsw.CorruptError("the search index does not find what is written")
        word_index.erase(db, [row])
    with database.reading(deadline) as db:
        # The check covers the word index, but takes its layout from this connection's last query.
        db.execute("SELECT 1 FROM words WHERE words MATCH 'probe' LIMIT 1").fetchall()
        if (verdict := db.execute("PRAGMA quick_check(1)").get) != "ok":
            raise apsw.CorruptError(f"the file is damaged ({' '.join(verdict.split())})")


def reindex(database: Database, indexer: Indexer, deadline: Deadline) -> None:
    """Build the index again from the stored text. What arrives meanwhile is not waited for."""
    with database.writing() as db:
        indexing.start_over(db)
        newest = db.execute("SELECT max(id) FROM blocks").get
    while indexer.step():
        deadline.check("rebuilding the index, which goes on", "unknown")
        with database.reading(deadline) as db:
            if not db.execute("SELECT 1 FROM backlog WHERE block <= ? LIMIT 1", (newest,)).get:
                return
        database.give_way()
