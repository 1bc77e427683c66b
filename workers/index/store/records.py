"""Changes to sources and journals. Each function runs inside the writer's transaction."""

import time
from collections.abc import Mapping
from typing import Literal

from apsw import Connection

from ctxkeep.common.wire.index import JournalAppend, Supersede, Withdraw
from ctxkeep.workers.index.store import aliases, lookups

FollowUp = Literal["read", "search", "rerun"]
_QUARTER_HOUR = 900
_SOON = 600  # seconds within which running a command again counts as following its reply


def project_id(db: Connection, path: str) -> int:
    """The project's number, which it is given if it has none."""
    db.execute("INSERT OR IGNORE INTO projects (path) VALUES (?)", (path,))
    return int(db.execute("SELECT id FROM projects WHERE path = ?", (path,)).get)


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
    project = project_id(db, request.project)
    query = "SELECT id FROM sources WHERE project = ? AND key = ?"
    source = db.execute(query, (project, request.key)).get
    displace(db, project, request.key)
    if request.summary:
        update = "UPDATE sources SET key = ?, summary = ? WHERE id = ? AND state = 'superseded'"
        db.execute(update, (request.key, request.summary, source))


def withdraw(db: Connection, request: Withdraw) -> None:
    """Erase these documents."""
    query = "SELECT id FROM sources WHERE ref = ? AND project = ? AND kind != 'output'"
    project = project_id(db, request.project)
    for ref in request.refs:
        if source := db.execute(query, (ref, project)).get:
            erase(db, source, "replaced")


def erase(db: Connection, source: int, state: Literal["erased", "replaced"] = "erased") -> None:
    """Erase a source's title and digest now, and doom its text unless another source has it."""
    if (text := db.execute("SELECT text FROM sources WHERE id = ?", (source,)).get) is None:
        return
    aliases.remove(db, source)
    db.execute(
        "UPDATE sources SET state = ?, title = '', origin = '',"
        " key = NULL, text = NULL, digest = NULL, summary = NULL WHERE id = ?",
        (state, source),
    )
    db.execute("INSERT OR IGNORE INTO chores VALUES ('compact')")
    _follow_sources(db, text)


def add_to_journal(db: Connection, entry: JournalAppend) -> bool:
    """Add a record on top of the one that it names. Returns whether it stands there."""
    if later := lookups.records_after(db, entry):
        return later[0][1] == entry.key  # the request came twice
    db.execute(
        "INSERT OR IGNORE INTO journal (project, conversation, key, created, data)"
        " VALUES (?, ?, ?, ?, ?)",
        (project_id(db, entry.project), entry.conversation, entry.key, time.time(), entry.data),
    )
    return True


def add_follow_ups(db: Connection, chars: Mapping[tuple[str, FollowUp], int]) -> None:
    """Count what was just done with these refs, and the characters that it brought back."""
    now = int(time.time()) // _QUARTER_HOUR * _QUARTER_HOUR
    db.executemany(
        "INSERT INTO follow_ups SELECT id, ?2, ?3, ?4 FROM sources WHERE ref = ?1"
        " ON CONFLICT DO UPDATE SET chars = chars + excluded.chars",
        [(ref, action, now, count) for (ref, action), count in chars.items()],
    )


def _follow_sources(db: Connection, text: int) -> None:
    """Bring a text's state and title into line with the sources that still have it."""
    best = db.execute(
        "SELECT state, title FROM sources WHERE text = ? ORDER BY state LIMIT 1", (text,)
    ).fetchone()
    blocks = "SELECT id FROM blocks WHERE text = ?1"
    if best is None:
        db.execute("UPDATE texts SET state = 'doomed' WHERE id = ?", (text,))
        db.execute(f"DELETE FROM backlog WHERE block IN ({blocks})", (text,))
        return
    state = "current" if best[0] == "live" else "earlier"
    db.execute("UPDATE texts SET state = ? WHERE id = ?", (state, text))
    project = db.execute(
        "UPDATE texts SET title = ?2 WHERE id = ?1 AND NOT EXISTS"
        " (SELECT 1 FROM sources WHERE text = ?1 AND title = texts.title) RETURNING project",
        (text, best[1]),
    ).get
    if project:  # the words of the old title must leave every chunk
        db.execute(
            f"INSERT OR REPLACE INTO backlog SELECT id, ?2, 0 FROM ({blocks})", (text, project)
        )
