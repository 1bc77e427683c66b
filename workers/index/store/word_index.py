"""The word index: an FTS5 table that holds no text, with a row for each chunk and each alias.

A row leaves it only when its words are given again, and in one of two ways. `erase` overwrites
them where they stand, at a cost for each word. `drop` is far cheaper, but they stay in the file
until `merge` has rewritten the whole index.
"""

from collections.abc import Iterable
from typing import NamedTuple

from apsw import Connection

# A row id is a project, then two flags, then a chunk or, with ALIAS, a source.
PROJECT_ROWS, LAST_PROJECT = (1 << 40) - 1, (1 << 23) - 1
ALIAS, DOCUMENT = 1 << 39, 1 << 38
ID_MASK = DOCUMENT - 1
_MERGED_PAGES = 500
_SEGMENT_SHIFT = 37  # a row of words_data has a segment's number above that of a leaf page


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
    """Take rows out, and leave none of their words in the file."""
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
        _renew_key(db, page)


def merge(db: Connection, *, begin: bool) -> bool:
    """Do one step of rewriting the index as a single segment. Returns whether it is done."""
    before = db.total_changes()
    pages = -_MERGED_PAGES if begin else _MERGED_PAGES
    db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (pages,))
    return db.total_changes() - before < 2


def _delete(db: Connection, rows: Iterable[WordRow], *, overwrite: bool) -> None:
    db.execute("INSERT INTO words (words, rank) VALUES ('secure-delete', ?)", (int(overwrite),))
    delete = "INSERT INTO words (words, rowid, title, body) VALUES ('delete', ?, ?, ?)"
    db.executemany(delete, sorted(rows))
    db.execute("INSERT INTO words (words) VALUES ('flush')")


def _renew_key(db: Connection, page: int) -> None:
    """Key a leaf page by its first word, if its key is the start of a word that has gone.

    SQLite's secure delete leaves such a key in words_idx, and it can be the whole word.
    """
    segment, number = divmod(page, 1 << _SEGMENT_SHIFT)
    data = db.execute("SELECT block FROM words_data WHERE id = ?", (page,)).get
    is_leaf = segment > 0 and number < 1 << 31
    if not (is_leaf and data) or (footer := int.from_bytes(data[2:4])) >= len(data):
        return
    length, start = _varint(data, _varint(data, footer)[0])
    word = data[start : start + length]
    query = "SELECT term, pgno >> 1 FROM words_idx WHERE segid = ? AND term <= ? ORDER BY 1 DESC"
    key, keyed_page = db.execute(f"{query} LIMIT 1", (segment, word)).get or (b"", 0)
    if keyed_page == number and not word.startswith(key):
        update = "UPDATE words_idx SET term = ? WHERE segid = ? AND term = ?"
        db.execute(update, (word, segment, key))


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """The SQLite varint at this position, and the position after it."""
    value = 0
    while data[position] & 0x80:
        value, position = value << 7 | data[position] & 0x7F, position + 1
    return value << 7 | data[position], position + 1
