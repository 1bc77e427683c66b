"""Changes to what is stored. Each function runs inside the writer's transaction."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import asdict

from ctxkeep.common.errors import BadInput, NotFound, StoreError
from ctxkeep.common.wire.index import Append, Commit, JournalAppend, Stored, Supersede
from ctxkeep.workers.index.store import chunking
from ctxkeep.workers.index.store.blocks import BlockReader, Piece


def append(db: sqlite3.Connection, request: Append) -> None:
    project = _project(db, request.project)
    db.execute(
        "INSERT OR IGNORE INTO sources (ref, project, kind, state, created)"
        " VALUES (?, ?, ?, 'uploading', ?)",
        (request.ref, project, request.kind, time.time()),
    )
    source, state, kind = _upload(db, project, request.ref)
    reader = BlockReader(db)
    for block in request.blocks if state == "uploading" else ():
        insert = "INSERT OR IGNORE INTO blocks (source, start, line, data) VALUES (?, ?, ?, ?)"
        new = db.execute(insert, (source, block.start, block.line, block.data)).rowcount
        if new and kind != "markdown":
            piece = Piece(block.start, block.line, reader.unpack(block.data))
            _add_chunks(db, source, piece, chunking.plain(piece.text))


def commit(db: sqlite3.Connection, request: Commit) -> Stored:
    project = _project(db, request.project)
    source, state, kind = _upload(db, project, request.ref)
    if state == "uploading" and kind == "markdown":
        whole = Piece(0, 1, BlockReader(db).between(source, 0, request.chars))
        _add_chunks(db, source, whole, chunking.markdown(whole.text))
    query = "SELECT count(*), total(chars) FROM chunks WHERE source = ?"
    chunks, chars = db.execute(query, (source,)).fetchone()
    if state == "erased":  # a conversation offers the same text again after each restart
        raise NotFound(f"ref {request.ref} was erased, and stays so")
    if state == "uploading" and chars != request.chars:
        raise StoreError("part of the text was lost while it was being stored")
    if state == "uploading":
        if request.key:
            _displace(db, project, request.key)
        db.execute(
            "UPDATE sources SET state = 'live', created = :now, title = :title, origin = :origin,"
            " key = :key, chars = :chars, lines = :lines, shown = :shown WHERE id = :id",
            asdict(request) | {"now": time.time(), "id": source},
        )
        db.execute(
            "INSERT INTO backlog SELECT id, ?, 0 FROM blocks WHERE source = ?", (project, source)
        )
    return Stored(request.ref, chunks)


def supersede(db: sqlite3.Connection, request: Supersede) -> None:
    if row := db.execute("SELECT id FROM projects WHERE path = ?", (request.project,)).fetchone():
        _displace(db, row[0], request.key)


def withdraw(db: sqlite3.Connection, source: int, state: str) -> None:
    """Take a source out of search now, and queue the rest of the work for the indexer."""
    db.execute("UPDATE sources SET state = ?, key = NULL WHERE id = ?", (state, source))
    db.execute(
        "DELETE FROM backlog WHERE block IN (SELECT id FROM blocks WHERE source = ?)", (source,)
    )
    db.execute(
        "INSERT INTO backlog SELECT block, project, 1 FROM sources"
        " JOIN blocks ON source = sources.id JOIN indexed ON block = blocks.id WHERE source = ?",
        (source,),
    )
    if state != "superseded":
        db.execute("INSERT OR IGNORE INTO doomed VALUES (?)", (source,))


def add_to_journal(db: sqlite3.Connection, entry: JournalAppend) -> None:
    db.execute(
        "INSERT OR IGNORE INTO journal (project, conversation, key, created, data)"
        " VALUES (?, ?, ?, ?, ?)",
        (_project(db, entry.project), entry.conversation, entry.key, time.time(), entry.data),
    )


def add_recalled(db: sqlite3.Connection, chars_by_ref: Mapping[str, int]) -> None:
    db.executemany(
        "INSERT INTO recalled SELECT id, date('now', 'localtime'), ?2 FROM sources WHERE ref = ?1"
        " ON CONFLICT DO UPDATE SET chars = chars + excluded.chars",
        chars_by_ref.items(),
    )


def _project(db: sqlite3.Connection, path: str) -> int:
    db.execute("INSERT OR IGNORE INTO projects (path) VALUES (?)", (path,))
    return int(db.execute("SELECT id FROM projects WHERE path = ?", (path,)).fetchone()[0])


def _upload(db: sqlite3.Connection, project: int, ref: str) -> tuple[int, str, str]:
    row = db.execute(
        "SELECT id, state, kind, project FROM sources WHERE ref = ?", (ref,)
    ).fetchone()
    if row is None:
        raise StoreError("the store was replaced while the text was being stored")
    if row[3] != project:
        raise BadInput(f"the ref {ref} is taken")
    return row[0], row[1], row[2]


def _displace(db: sqlite3.Connection, project: int, key: bytes) -> None:
    """Withdraw the source with this key. A run stays readable; a document is erased."""
    query = "SELECT id, kind FROM sources WHERE project = ? AND key = ?"
    if earlier := db.execute(query, (project, key)).fetchone():
        withdraw(db, earlier[0], "superseded" if earlier[1] == "output" else "replaced")


def _add_chunks(
    db: sqlite3.Connection, source: int, piece: Piece, chunks: Iterable[chunking.Chunk]
) -> None:
    def rows() -> Iterator[tuple[int, int, int, int, str]]:
        line = piece.line
        for start, end, heading in chunks:
            yield source, piece.start + start, end - start, line, heading
            line += piece.text.count("\n", start, end)

    db.executemany(
        "INSERT INTO chunks (source, start, chars, line, heading) VALUES (?, ?, ?, ?, ?)", rows()
    )
