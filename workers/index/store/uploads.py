"""Takes a text in, block by block, until it has a ref. Runs inside the writer's transaction."""

import time
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import islice

import msgspec
import psutil
from apsw import Connection

from ctxkeep.common import zstd
from ctxkeep.common.errors import BadInput, NotFound, StoreError
from ctxkeep.common.wire.index import Append, Block, Commit, Extend, Stored
from ctxkeep.workers.index.store import aliases, chunking, lookups, owners, records
from ctxkeep.workers.index.store.blocks import BlockReader, BlockText

_MARKDOWN_WINDOW = 64  # blocks that are held at once


def append(db: Connection, request: Append) -> None:
    """Add blocks to an upload, which the first of them begin."""
    # A sandbox has its own numbers for processes.
    _append(db, request, request.pid if psutil.pid_exists(request.pid) else None)


def _append(db: Connection, request: Append, pid: int | None) -> None:
    db.execute(
        "INSERT OR IGNORE INTO texts (project, kind, state, upload, pid, expires)"
        " VALUES (?, ?, 'uploading', ?, ?, ?)",
        (
            owners.number(db, request.project),
            request.kind,
            request.upload,
            pid,
            request.expires,
        ),
    )
    text, kind = db.execute("SELECT id, kind FROM texts WHERE upload = ?", (request.upload,)).get
    _add_blocks(db, text, request.blocks, chunked=kind != "markdown")


def commit(db: Connection, request: Commit) -> Stored:
    """Give an upload its ref. If the project has the same text already, the two share it."""
    project = owners.number(db, request.project)
    if request.ref_is_hash:  # so it is the very text that the ref has always stood for
        records.free_pruned_ref(db, project, request.ref)
    if text := _text_under_ref(db, project, request):
        abandon(db, request.upload)
        if not request.unlisted:  # what only a conversation had becomes the project's
            db.execute("DELETE FROM sources WHERE ref = ? AND state = 'unlisted'", (request.ref,))
            if db.changes():
                _add_source(db, project, text, request)
        if request.digest and request.digest.text:
            update = "UPDATE sources SET digest = ? WHERE ref = ? AND digest IS NULL"
            db.execute(update, (request.digest.text, request.ref))
    else:
        text = _finish(db, project, request)
        _add_source(db, project, text, request)
    return Stored(
        request.ref, db.execute("SELECT count(*) FROM chunks WHERE text = ?", (text,)).get
    )


def store(db: Connection, blocks: Append, request: Commit) -> Stored:
    """Take in a whole text and give it its ref."""
    _append(db, blocks, pid=None)
    return commit(db, request)


def extend(db: Connection, request: Extend) -> None:
    """Add to a growing text. The new blocks can be read and searched at once."""
    text = lookups.find(db, request.project, request.ref).text
    newest = db.execute("SELECT max(id) FROM blocks").get or 0
    _add_blocks(db, text, request.blocks, chunked=True)
    project = owners.number(db, request.project)
    db.execute("INSERT INTO backlog SELECT id, ?, 0 FROM blocks WHERE id > ?", (project, newest))
    db.execute(
        "UPDATE sources SET chars = ?2, lines = ?3, shown = ?4, unaided = ?5"
        " WHERE ref = ?1 AND chars <= ?2",
        (request.ref, request.chars, request.lines, request.shown, request.unaided),
    )
    if request.blocks:  # its age counts from its last line
        db.execute("UPDATE sources SET created = ? WHERE ref = ?", (time.time(), request.ref))
    if request.ended:
        db.execute("UPDATE texts SET pid = NULL WHERE id = ?", (text,))


def growing(db: Connection) -> set[int]:
    """The texts that a running job still adds to."""
    rows = db.execute("SELECT id, pid FROM texts WHERE pid IS NOT NULL AND state != 'uploading'")
    return {text for text, pid in rows if psutil.pid_exists(pid)}


def abandon(db: Connection, upload: bytes) -> None:
    db.execute("UPDATE texts SET state = 'doomed', upload = NULL WHERE upload = ?", (upload,))


def orphans(db: Connection) -> list[bytes]:
    """The uploads whose process has gone, or whose time is up."""
    rows = db.execute("SELECT upload, pid, expires FROM texts WHERE state = 'uploading'")
    return [
        upload
        for upload, pid, expires in rows
        if not time.time() < (expires or 0) or (pid and not psutil.pid_exists(pid))
    ]


def _text_under_ref(db: Connection, project: int, request: Commit) -> int | None:
    """The text that has the request's ref already. Raises unless it is the same text."""
    query = "SELECT project, text FROM sources WHERE ref = ?"
    if (row := db.execute(query, (request.ref,)).fetchone()) is None:
        return None
    if row[0] != project:
        raise BadInput(f"the ref {request.ref} is taken")
    if (text := row[1]) is None:  # a conversation offers the same text again after each restart
        raise NotFound(f"ref {request.ref} was erased, and stays so")
    if request.hash and not request.ref_is_hash and _hash(db, text) != request.hash:
        raise BadInput(f"the ref {request.ref} holds another text; choose a new one")
    return int(text)


def _hash(db: Connection, text: int) -> bytes:
    if known := db.execute("SELECT hash FROM texts WHERE id = ?", (text,)).get:
        return bytes(known)
    computed = sha256()
    for piece in BlockReader(db).pieces(text):
        computed.update(piece.text.encode())
    return computed.digest()


def _finish(db: Connection, project: int, request: Commit) -> int:
    """Complete the upload and queue it for the index, or drop it for its twin. Returns the text."""
    query = "SELECT id, kind FROM texts WHERE upload = ? AND project = ?"
    if (row := db.execute(query, (request.upload, project)).fetchone()) is None:
        raise StoreError("the store was replaced while the text was being stored")
    text, kind = row
    twin = db.execute(
        "SELECT id FROM texts INDEXED BY texts_by_hash"
        " WHERE hash = ? AND project = ? AND kind = ? AND state != 'doomed' LIMIT 1",
        (request.hash, project, kind),
    ).get
    if twin:
        abandon(db, request.upload)
        return int(twin)
    if kind == "markdown":
        chunker, pieces = chunking.MarkdownChunker(), BlockReader(db).pieces(text)
        while window := list(islice(pieces, _MARKDOWN_WINDOW)):
            part = window[0]._replace(text="".join(piece.text for piece in window))
            _add_chunks(db, text, part, chunker.chunks(part.text))
    if db.execute("SELECT total(chars) FROM chunks WHERE text = ?", (text,)).get != request.chars:
        raise StoreError("part of the text was lost while it was being stored")
    db.execute(
        "UPDATE texts SET title = ?1, hash = ?2, upload = NULL, pid = iif(?2 IS NULL, pid, NULL)"
        " WHERE id = ?3",
        (request.title, request.hash, text),
    )
    db.execute("INSERT INTO backlog SELECT id, ?, 0 FROM blocks WHERE text = ?", (project, text))
    return int(text)


def _add_source(db: Connection, project: int, text: int, request: Commit) -> None:
    source = db.execute(
        "INSERT INTO sources"
        " (ref, project, kind, state, created, title, origin, chars, lines, text)"
        " SELECT ?, project, kind, ?, ?, ?, ?, ?, ?, id FROM texts WHERE id = ? RETURNING id",
        (
            request.ref,
            "unlisted" if request.unlisted else "live",
            time.time(),
            request.title,
            request.origin,
            request.chars,
            request.lines,
            text,
        ),
    ).get
    if request.unlisted:
        db.execute(
            "UPDATE texts SET state = 'unlisted' WHERE id = ? AND state = 'uploading'", (text,)
        )
        return
    if request.stamp:
        stamp = msgspec.msgpack.encode(request.stamp)
        db.execute("UPDATE sources SET summary = ? WHERE id = ?", (stamp, source))
    if request.digest:
        db.execute(
            "UPDATE sources SET shown = :shown, digest_kind = :kind, unaided = :unaided,"
            " summary = :summary, digest = :text WHERE id = :id",
            msgspec.structs.asdict(request.digest) | {"id": source},
        )
    if db.execute("SELECT state FROM texts WHERE id = ?", (text,)).get == "unlisted":
        records.retitle(db, text, request.title)
    query = "UPDATE texts SET state = 'current' WHERE id = ? RETURNING title"
    if db.execute(query, (text,)).get != request.title:
        aliases.add(db, source)
    if request.key:  # only now, so that a text that takes its own place stays in the index
        records.displace(db, project, request.key, text)
        db.execute("UPDATE sources SET key = ? WHERE id = ?", (request.key, source))


def _add_blocks(db: Connection, text: int, blocks: list[Block], *, chunked: bool) -> None:
    for block in blocks:
        insert = "INSERT OR IGNORE INTO blocks (text, start, line, data) VALUES (?, ?, ?, ?)"
        db.execute(insert, (text, block.start, block.line, block.data))
        if db.changes() and chunked:
            piece = BlockText(block.start, block.line, zstd.decompress(block.data).decode())
            _add_chunks(db, text, piece, chunking.plain(piece.text))


def _add_chunks(
    db: Connection, text: int, piece: BlockText, chunks: Iterable[chunking.Chunk]
) -> None:
    def rows() -> Iterator[tuple[int, int, int, int, str]]:
        line = piece.line
        for start, end, heading in chunks:
            yield text, piece.start + start, end - start, line, heading
            line += piece.text.count("\n", start, end)

    db.executemany(
        "INSERT INTO chunks (text, start, chars, line, heading) VALUES (?, ?, ?, ?, ?)", rows()
    )
