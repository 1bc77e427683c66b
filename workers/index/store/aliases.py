"""Lets a source be found by its title when the text that it shares is indexed under another."""

from apsw import Connection

from ctxkeep.common.text.normalise import normalise
from ctxkeep.workers.index.search import tokens
from ctxkeep.workers.index.store import word_index


def add(db: Connection, source: int) -> None:
    db.execute("INSERT INTO aliases VALUES (?)", (source,))
    word_index.add(db, [_row(db, source)])


def remove(db: Connection, source: int) -> None:
    """Erase the source's alias, if it has one."""
    db.execute("DELETE FROM aliases WHERE source = ?", (source,))
    if db.changes():
        word_index.erase(db, [_row(db, source)])


def _row(db: Connection, source: int) -> word_index.WordRow:
    project, title = db.execute("SELECT project, title FROM sources WHERE id = ?", (source,)).get
    id = word_index.row_id(project, word_index.ALIAS | source)
    return word_index.WordRow(id, tokens.indexable(normalise(title)), "")
