"""The word index: an FTS5 table that holds no text, with a row for each chunk and each alias.

A row leaves it only when its words are given again, and in one of two ways. `erase` overwrites
them where they stand, at a cost for each word. `drop` is far cheaper, but they stay in the file
until `merge` has rewritten the whole index.
"""

from collections.abc import Iterable
from typing import NamedTuple

from apsw import Connection

from ctxkeep.workers.index.store import segments
from ctxkeep.workers.index.store.schema import AUTOMERGE

# A row id is a project, then two flags, then a chunk or, with ALIAS, a source.
PROJECT_ROWS, LAST_PROJECT = (1 << 40) - 1, (1 << 23) - 1
ALIAS, DOCUMENT = 1 << 39, 1 << 38
ID_MASK = DOCUMENT - 1
_MERGED_PAGES = 500


class WordRow(NamedTuple):
    """The words of one chunk, as `tokens.indexable` gives them."""

    id: int
    title: str
    body: str


def row_id(project: int, id: int) -> int:
    """The row for an id and its flags. A project is one range, and so are its documents."""
    return project << 40 | id


def add(db: Connection, rows: Iterable[WordRow]) -> None:
    db.executemany("INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)", sorted(rows))


def drop(db: Connection, rows: Iterable[WordRow]) -> None:
    """Take rows out of search results, and leave their words for a merge to remove."""
    _delete(db, rows, overwrite=False)


def erase(db: Connection, rows: Iterable[WordRow]) -> None:
    """Take rows out, and overwrite their words. No dropped rows may be waiting for a merge."""
    written: set[int] = set()

    def note_page(_operation: int, _database: str, table: str, rowid: int) -> None:
        if table == "words_data":
            written.add(rowid)

    db.set_update_hook(note_page)
    try:
        _delete(db, rows, overwrite=True)
    finally:
        db.set_update_hook(None)
    for page in written:
        segments.renew_key(db, page)
    segments.remove_copied_pages(db)


def merge(db: Connection, *, begin: bool) -> bool:
    """Do one step of rewriting the index as a single segment. Returns whether it is done.

    SQLite would stop a merge of fewer than AUTOMERGE segments once a few writes had followed it.
    """
    db.execute("INSERT INTO words (words, rank) VALUES ('usermerge', ?)", (AUTOMERGE,))
    while begin and segments.gather(db) < AUTOMERGE:  # make up the number with empty ones
        add(db, [filler := WordRow(0, "", "0")])
        drop(db, [filler])
    db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (_MERGED_PAGES,))
    return not segments.are_being_merged(db)


def _delete(db: Connection, rows: Iterable[WordRow], *, overwrite: bool) -> None:
    db.execute("INSERT INTO words (words, rank) VALUES ('secure-delete', ?)", (int(overwrite),))
    delete = "INSERT INTO words (words, rowid, title, body) VALUES ('delete', ?, ?, ?)"
    db.executemany(delete, sorted(rows))
    db.execute("INSERT INTO words (words) VALUES ('flush')")
