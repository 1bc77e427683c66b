"""What is left to do once erased text is out of the tables. It is on record, to outlast a kill.

begin merge, merge   rewrite the word index, which still has the words of rows dropped in bulk
compact              give free pages back, and empty the WAL, which has their old content
"""

from collections.abc import Iterable

from apsw import Connection

from ctxkeep.workers.index.store import word_index
from ctxkeep.workers.index.store.database import Database

# Overwriting a character's words where they stand writes about this many bytes.
_BYTES_PER_ERASED_CHARACTER = 40
_VACUUMED_PAGES = 2000


def is_due(db: Connection, *names: str) -> bool:
    return any(name in names for (name,) in db.execute("SELECT name FROM chores").fetchall())


def is_bulk(db: Connection, texts: Iterable[int]) -> bool:
    """Whether to rewrite the word index, in the place of erasing these texts' words one by one.

    That is so if it is cheaper, and while a merge is due: a dropped row can then lie hidden behind
    its successor, and would come back if that were overwritten.
    """
    if is_due(db, "begin merge", "merge"):
        return True
    query = "SELECT start + chars FROM chunks WHERE text = ? ORDER BY start DESC LIMIT 1"
    chars = sum(db.execute(query, (text,)).get or 0 for text in texts)
    return bool(chars * _BYTES_PER_ERASED_CHARACTER > file_bytes(db))


def schedule_merge(db: Connection) -> None:
    db.execute("INSERT OR IGNORE INTO chores VALUES ('begin merge')")


def merge_step(db: Connection) -> bool:
    """Do some of the merge, if one is due. Returns whether one was."""
    if not is_due(db, "begin merge", "merge"):
        return False
    done = word_index.merge(db, begin=is_due(db, "begin merge"))
    db.execute("DELETE FROM chores WHERE name IN ('begin merge', 'merge')")
    db.execute("INSERT OR IGNORE INTO chores VALUES (?)", ("compact" if done else "merge",))
    return True


def compact_step(database: Database) -> bool:
    """Give some free pages back, and after the last of them empty the WAL. Returns whether done."""
    with database.writing(transaction=False) as db:
        db.execute(f"PRAGMA incremental_vacuum({_VACUUMED_PAGES})").fetchall()
        if db.pragma("freelist_count") or not database.empty_wal(db, timeout=0.2):
            return False
        db.execute("DELETE FROM chores WHERE name = 'compact'")
        return True


def file_bytes(db: Connection) -> int:
    """The size of the database, apart from its WAL."""
    return int(db.pragma("page_count") * db.pragma("page_size"))
