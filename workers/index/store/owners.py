"""Numbers the projects and namespaces that own text. Runs inside the writer's transaction."""

from apsw import Connection

from ctxkeep.common.errors import StoreFull
from ctxkeep.workers.index.store.lookups import NAMESPACES
from ctxkeep.workers.index.store.word_index import LAST_PROJECT


def number(db: Connection, name: str) -> int:
    """An owner's number, which it is given if it has none."""
    if known := db.execute("SELECT id FROM projects WHERE path = ?", (name,)).get:
        return int(known)
    new = int(db.execute("SELECT coalesce(max(id), 0) + 1 FROM projects").get)
    if new > LAST_PROJECT:
        new = _first_unused(db)
    db.execute("INSERT INTO projects VALUES (?, ?)", (new, name))
    return new


def drop_empty_namespaces(db: Connection, only: str | None) -> None:
    """Remove the last rows of the namespaces that have no text and no conversation left."""
    empty = db.execute(
        f"{NAMESPACES} AND (?1 IS NULL OR path = ?1) AND id NOT IN (SELECT project FROM texts)"
        " AND NOT EXISTS (SELECT 1 FROM journal WHERE project = projects.id)",
        (only,),
    ).fetchall()
    own = "FROM sources WHERE project = ?"
    db.executemany(f"DELETE FROM follow_ups WHERE source IN (SELECT id {own})", empty)
    db.executemany(f"DELETE {own}", empty)
    db.executemany("DELETE FROM conversations WHERE project = ?", empty)
    db.executemany("DELETE FROM projects WHERE id = ?", empty)


def _first_unused(db: Connection) -> int:
    query = (
        "SELECT id + 1 FROM (SELECT 0 AS id UNION ALL SELECT id FROM projects)"
        " WHERE id + 1 NOT IN (SELECT id FROM projects) LIMIT 1"
    )
    if (unused := int(db.execute(query).get)) > LAST_PROJECT:
        raise StoreFull(f"the store has {LAST_PROJECT:,} projects and namespaces; prune it")
    return unused
