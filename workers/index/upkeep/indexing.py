"""Moves blocks into and out of the word index and the sieve, inside the writer's transaction."""

import sqlite3
from collections.abc import Callable, Iterator

from ctxkeep.workers.index.search import sieve, tokens
from ctxkeep.workers.index.store import schema
from ctxkeep.workers.index.store.blocks import BlockReader

_STEP = 64  # blocks in one transaction
_PURGED = 256


def advance(db: sqlite3.Connection, project: int, interrupted: Callable[[], bool]) -> None:
    """Work off some of a project's backlog: at least one block."""
    reader = BlockReader(db)
    waiting = db.execute(
        "SELECT block, remove, source, title FROM backlog JOIN blocks ON blocks.id = block"
        " JOIN sources ON sources.id = source WHERE backlog.project = ? ORDER BY block LIMIT ?",
        (project, _STEP),
    ).fetchall()
    done, added, signatures, words, shapes = [], [], [], [], []
    for block, remove, source, title in waiting:
        for chunk, heading, text in _chunks(db, reader, source, block):
            row = schema.word_row(project, chunk), tokens.indexable(tokens.title(title, heading))
            words.append(("delete" if remove else None, *row, tokens.indexable(text)))
            if not remove:
                shapes.append((tokens.shape(text), chunk))
        if not remove:
            added.append(block)
            signatures.append((_signature(reader, source, block), len(reader.block(block).text)))
        done.append((block,))
        if interrupted():
            break
    db.executemany("DELETE FROM backlog WHERE block = ?", done)
    db.executemany("DELETE FROM indexed WHERE block = ?", done)
    db.executemany("UPDATE chunks SET shape = ? WHERE id = ?", shapes)
    lanes = sieve.add(db, signatures)
    db.executemany("INSERT INTO indexed VALUES (?, ?)", zip(added, lanes, strict=True))
    db.executemany("INSERT INTO words (words, rowid, title, body) VALUES (?, ?, ?, ?)", words)


def purge_erased(db: sqlite3.Connection) -> bool:
    """Delete some text of a doomed source that is out of the index. Returns whether any was."""
    row = db.execute(
        "SELECT source FROM doomed WHERE NOT EXISTS (SELECT 1 FROM blocks"
        " JOIN backlog ON block = id WHERE blocks.source = doomed.source) LIMIT 1"
    ).fetchone()
    if row is None:
        return False
    db.execute("DELETE FROM chunks WHERE source = ?", row)
    some = "DELETE FROM blocks WHERE id IN (SELECT id FROM blocks WHERE source = ? LIMIT ?)"
    if db.execute(some, (*row, _PURGED)).rowcount < _PURGED:
        db.execute("UPDATE sources SET title = '', origin = '' WHERE id = ?", row)
        db.execute("DELETE FROM doomed WHERE source = ?", row)
    return True


def refresh_lanes(db: sqlite3.Connection, lanes: list[int]) -> None:
    """Clear the bits of blocks that have left these lanes."""
    reader = BlockReader(db)
    query = "SELECT source, block FROM indexed JOIN blocks ON id = block WHERE lane = ?"
    sieve.rewrite(
        db,
        {
            lane: [_signature(reader, *row) for row in db.execute(query, (lane,)).fetchall()]
            for lane in lanes
        },
    )


def start_over(db: sqlite3.Connection) -> None:
    """Replace the index with an empty one, and queue all live text for it."""
    # Removed from the schema by hand: a damaged FTS5 table cannot even be dropped.
    version = db.execute("PRAGMA schema_version").fetchone()[0]
    db.execute("PRAGMA writable_schema = ON")
    db.execute("DELETE FROM sqlite_master WHERE name = 'words'")
    db.execute(f"PRAGMA schema_version = {version + 1}")
    db.execute("PRAGMA writable_schema = RESET")
    for shadow in "data", "idx", "docsize", "config":
        db.execute(f"DROP TABLE IF EXISTS words_{shadow}")
    for table, statements in schema.INDEX.items():
        db.execute(f"DROP TABLE IF EXISTS {table}")
        for statement in statements:
            db.execute(statement)
    db.execute(
        "INSERT INTO backlog SELECT blocks.id, project, 0 FROM sources"
        " JOIN blocks ON source = sources.id WHERE state = 'live'"
    )


def _chunks(
    db: sqlite3.Connection, reader: BlockReader, source: int, block: int
) -> Iterator[tuple[int, str, str]]:
    """The id, heading and text of each chunk that starts in the block."""
    piece = reader.block(block)
    query = (
        "SELECT id, start, start + chars, heading FROM chunks"
        " WHERE source = ? AND start >= ? AND start < ? ORDER BY start"
    )
    for id, start, end, heading in db.execute(query, (source, piece.start, piece.end)).fetchall():
        if end <= piece.end:
            yield id, heading, piece.text[start - piece.start : end - piece.start]
        else:
            yield id, heading, reader.between(source, start, end)


def _signature(reader: BlockReader, source: int, block: int) -> sieve.Signature:
    piece = reader.block(block)
    return sieve.signature(
        piece.text + reader.between(source, piece.end, piece.end + sieve.OVERLAP)
    )
