"""Changes to sources. Each function runs inside the writer's transaction."""

import time
from collections.abc import Mapping
from typing import Literal

from apsw import Connection

from ctxkeep.common.wire.index import Supersede, Withdraw
from ctxkeep.workers.index.store import aliases, owners

FollowUp = Literal["read", "search", "rerun"]
# Forgotten, taken for its age or for room, or indexed again. Only pruned text can come back.
Erasure = Literal["erased", "pruned", "replaced"]
_BLOCKS = "SELECT id FROM blocks WHERE text = ?1"
_TEXT_STATES = {"live": "current", "superseded": "earlier", "unlisted": "unlisted"}  # by source's
_QUARTER_HOUR = 900
_SOON = 600  # seconds within which running a command again counts as following its reply


def displace(db: Connection, project: int, key: bytes, new_text: int | None = None) -> None:
    """Make way for a source with this key. A run becomes an earlier one; a document is erased."""
    query = "SELECT id, kind, text, ref, created FROM sources WHERE project = ? AND key = ?"
    match db.execute(query, (project, key)).fetchone():
        case source, "output", text, ref, created:
            # Another output means that something was changed, so the run was of use in itself.
            if text == new_text and time.time() - created < _SOON:
                add_follow_ups(db, {(ref, "rerun"): 0})
            update = "UPDATE sources SET state = 'superseded', key = NULL WHERE id = ?"
            db.execute(update, (source,))
            _follow_sources(db, text)
        case source, *_:
            erase(db, source, "replaced")


def supersede(db: Connection, request: Supersede) -> None:
    """Displace a source, with nothing in its place. It keeps its key if it is to hold a summary."""
    project = owners.number(db, request.project)
    query = "SELECT id FROM sources WHERE project = ? AND key = ?"
    source = db.execute(query, (project, request.key)).get
    displace(db, project, request.key)
    if request.summary:
        update = "UPDATE sources SET key = ?, summary = ? WHERE id = ? AND state = 'superseded'"
        db.execute(update, (request.key, request.summary, source))


def withdraw(db: Connection, request: Withdraw) -> None:
    """Erase these documents."""
    query = "SELECT id FROM sources WHERE ref = ? AND project = ? AND kind != 'output'"
    project = owners.number(db, request.project)
    for ref in request.refs:
        if source := db.execute(query, (ref, project)).get:
            erase(db, source, "replaced")


def erase(db: Connection, source: int, state: Erasure) -> None:
    """Erase a source's title and digest now, and doom its text unless another source has it."""
    if (text := db.execute("SELECT text FROM sources WHERE id = ?", (source,)).get) is None:
        db.execute(
            "UPDATE sources SET state = ? WHERE id = ? AND state = 'pruned'", (state, source)
        )
        return
    aliases.remove(db, source)
    db.execute(  # both of a call's titles quote its arguments
        "UPDATE items SET title = '#' || number WHERE (conversation, number) IN"
        " (SELECT conversation, number FROM sources JOIN items USING (ref) WHERE id = ?)",
        (source,),
    )
    db.execute(
        "UPDATE sources SET state = ?, title = '', origin = '',"
        " key = NULL, text = NULL, digest = NULL, summary = NULL WHERE id = ?",
        (state, source),
    )
    db.execute("INSERT OR IGNORE INTO chores VALUES ('compact')")
    _follow_sources(db, text)


def free_pruned_ref(db: Connection, project: int, ref: str) -> None:
    """Let a text have its ref again, if it was pruned."""
    query = "DELETE FROM sources WHERE ref = ? AND project = ? AND state = 'pruned' RETURNING id"
    if source := db.execute(query, (ref, project)).get:
        db.execute("DELETE FROM follow_ups WHERE source = ?", (source,))


def add_follow_ups(db: Connection, chars: Mapping[tuple[str, FollowUp], int]) -> None:
    """Count what was just done with these refs, and the characters that it brought back."""
    now = int(time.time()) // _QUARTER_HOUR * _QUARTER_HOUR
    db.executemany(
        "INSERT INTO follow_ups SELECT id, ?2, ?3, ?4 FROM sources WHERE ref = ?1"
        " AND state != 'unlisted' ON CONFLICT DO UPDATE SET chars = chars + excluded.chars",
        [(ref, action, now, count) for (ref, action), count in chars.items()],
    )


def retitle(db: Connection, text: int, title: str) -> None:
    """Give a text another title. The index has the title's words with every chunk."""
    project = db.execute(
        "UPDATE texts SET title = ? WHERE id = ? RETURNING project", (title, text)
    ).get
    db.execute(f"INSERT OR REPLACE INTO backlog SELECT id, ?2, 0 FROM ({_BLOCKS})", (text, project))


def _follow_sources(db: Connection, text: int) -> None:
    """Bring a text's state and title into line with the sources that still have it."""
    best = db.execute(
        "SELECT state, title FROM sources WHERE text = ? ORDER BY state LIMIT 1", (text,)
    ).fetchone()
    if best is None:
        db.execute("UPDATE texts SET state = 'doomed' WHERE id = ?", (text,))
        db.execute(f"DELETE FROM backlog WHERE block IN ({_BLOCKS})", (text,))
        return
    query = "UPDATE texts SET state = ? WHERE id = ? RETURNING title"
    title = db.execute(query, (_TEXT_STATES[best[0]], text)).get
    if not db.execute(
        "SELECT 1 FROM sources WHERE text = ? AND title = ? LIMIT 1", (text, title)
    ).get:
        retitle(db, text, best[1])
