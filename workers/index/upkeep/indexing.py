"""Moves blocks into and out of the word index and the sieve, inside the writer's transaction."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from apsw import Connection

from ctxkeep.common.text.normalise import caseless, normalise
from ctxkeep.workers.index.search import tokens
from ctxkeep.workers.index.store import aliases, schema, word_index
from ctxkeep.workers.index.store.blocks import BlockReader
from ctxkeep.workers.index.upkeep import chores

STEP = 64  # blocks in one transaction
_FORMAT = 2  # the last store format that changed a block's words


class IndexedBlock(NamedTuple):
    """A block, and the way in which its words are given to the index."""

    id: int
    text: int
    project: int
    is_document: bool
    title: str
    format: int  # of the store, when it was indexed


INDEXED_BLOCKS = (
    "SELECT blocks.id, text, project, kind != 'output', indexed.title, format FROM texts"
    " JOIN blocks ON text = texts.id JOIN indexed ON block = blocks.id"
)


def advance(db: Connection, project: int, later: bool, interrupted: Callable[[], bool]) -> None:
    """Work off some of a project's backlog: at least one block."""
    from ctxkeep.workers.index.search import sieve

    reader = BlockReader(db)
    waiting = list(
        db.execute(
            "SELECT block, text, backlog.project, kind != 'output', title, ? FROM backlog"
            " JOIN blocks ON blocks.id = block"
            " JOIN texts ON texts.id = text WHERE later = ? AND backlog.project = ?"
            " ORDER BY block LIMIT ?",
            (_FORMAT, later, project, STEP),
        )
    )
    outdated, added, signatures, words, shapes = [], [], [], [], []
    for block in map(IndexedBlock._make, waiting):
        db.execute("DELETE FROM backlog WHERE block = ?", (block.id,))
        if row := db.execute(f"{INDEXED_BLOCKS} WHERE block = ?", (block.id,)).fetchone():
            if _is_current(db, reader, old := IndexedBlock(*row), block.title):
                db.execute("UPDATE indexed SET format = ? WHERE block = ?", (_FORMAT, block.id))
                continue
            outdated.append(old)
        for chunk, heading, text in _chunks(db, reader, block):
            words.append(_word_row(block, chunk, heading, text))
            shapes.append((tokens.shape(text), chunk))
        added.append(block)
        signatures.append(
            (sieve.block_signature(reader, block.text, block.id), len(reader.block(block.id).text))
        )
        if interrupted():
            break
    if outdated:
        remove(db, outdated, in_bulk=later or chores.is_bulk(db, {old.text for old in outdated}))
    if added:
        db.executemany("UPDATE chunks SET shape = ? WHERE id = ?", shapes)
        lanes = zip(added, sieve.add(db, signatures), strict=True)
        rows = [(block.id, lane, block.title, _FORMAT) for block, lane in lanes]
        db.executemany("INSERT INTO indexed VALUES (?, ?, ?, ?)", rows)
        word_index.add(db, words)


def remove(db: Connection, blocks: list[IndexedBlock], *, in_bulk: bool) -> None:
    """Take blocks out of both indexes. In bulk, their words go with the merge that is then due."""
    from ctxkeep.workers.index.search import sieve

    reader = BlockReader(db)
    rows = [_word_row(block, *chunk) for block in blocks for chunk in _chunks(db, reader, block)]
    if in_bulk:
        word_index.drop(db, rows)
        chores.schedule_merge(db)
    else:
        word_index.erase(db, rows)
    delete = "DELETE FROM indexed WHERE block = ? RETURNING lane"
    lanes = {db.execute(delete, (block.id,)).get for block in blocks}
    query = "SELECT text, block FROM indexed JOIN blocks ON id = block WHERE lane = ?"
    left = {lane: list(db.execute(query, (lane,))) for lane in lanes}
    sieve.rewrite(
        db, {lane: [sieve.block_signature(reader, *row) for row in left[lane]] for lane in lanes}
    )


def start_over(db: Connection) -> None:
    """Replace the index with an empty one, and queue all text for it."""
    # Removed from the schema by hand: a damaged FTS5 table cannot even be dropped.
    version = db.pragma("schema_version")
    db.execute("PRAGMA writable_schema = ON")
    db.execute("DELETE FROM sqlite_master WHERE name = 'words'")
    db.execute(f"PRAGMA schema_version = {version + 1}")
    db.execute("PRAGMA writable_schema = RESET")
    for shadow in "data", "idx", "docsize", "config":
        db.execute(f"DROP TABLE IF EXISTS words_{shadow}")
    for table, definition in schema.INDEX.items():
        db.execute(f"DROP TABLE IF EXISTS {table}; {definition}")
    db.execute(
        "INSERT INTO backlog SELECT blocks.id, project, 0 FROM texts"
        " JOIN blocks ON text = texts.id WHERE state IN ('current', 'earlier', 'unlisted')"
    )
    query = "SELECT s.id FROM sources s JOIN texts ON texts.id = text WHERE s.title != texts.title"
    for (source,) in list(db.execute(f"{query} AND s.state != 'unlisted'")):
        aliases.add(db, source)


def _is_current(db: Connection, reader: BlockReader, old: IndexedBlock, title: str) -> bool:
    """Whether indexing a block again, under this title, would give what the index has."""
    if old.title != title or (old.format == 1 and old.is_document):
        return False
    if old.format > 1:
        return True
    texts = [title, reader.block(old.id).text]
    texts += [part for _, heading, text in _chunks(db, reader, old) for part in (heading, text)]
    return all(normalise(text) == text and caseless(text) == text.casefold() for text in texts)


def _word_row(block: IndexedBlock, chunk: int, heading: str, text: str) -> word_index.WordRow:
    title = tokens.title(block.title, heading)
    if block.format > 1:
        title, text = normalise(title), normalise(text)
        chunk |= word_index.DOCUMENT * block.is_document
    id = word_index.row_id(block.project, chunk)
    return word_index.WordRow(id, tokens.indexable(title), tokens.indexable(text))


def _chunks(
    db: Connection, reader: BlockReader, block: IndexedBlock
) -> Iterator[tuple[int, str, str]]:
    """The id, heading and text of each chunk that starts in the block."""
    piece = reader.block(block.id)
    rows = db.execute(
        "SELECT id, start, start + chars, heading FROM chunks"
        " WHERE text = ? AND start >= ? AND start < ? ORDER BY start",
        (block.text, piece.start, piece.end),
    )
    for id, start, end, heading in rows:
        if end <= piece.end:
            yield id, heading, piece.text[start - piece.start : end - piece.start]
        else:
            yield id, heading, reader.between(block.text, start, end)
