"""Small lookups: what is stored under a ref or a key."""

import json
from typing import NamedTuple

import msgspec
from apsw import Connection

from ctxkeep.common.errors import NotFound
from ctxkeep.common.wire.index import (
    NAMESPACE,
    GetDigests,
    GetLastRun,
    LastRun,
    ListSources,
    Source,
)

NAMESPACES = f"SELECT id FROM projects WHERE path GLOB '{NAMESPACE}*'"
OWN = "project = (SELECT id FROM projects WHERE path = :project)"
# Conditions on a row's owner. With no :project, the first takes in namespaces, and the second not.
IN_STORE = f"(:project IS NULL OR {OWN})"
IN_PROJECT = f"(:project IS NULL AND project NOT IN ({NAMESPACES}) OR {OWN})"


class SourceRow(NamedTuple):
    """The text behind a ref, and its size."""

    text: int
    chars: int
    lines: int


def find(db: Connection, project: str | None, ref: str) -> SourceRow:
    """The text behind a ref. Raises NotFound, with the reason."""
    row = db.execute(
        f"SELECT state, text, chars, lines FROM sources WHERE ref = :ref AND {IN_PROJECT}",
        {"ref": ref, "project": project},
    ).fetchone()
    match row:
        case "live" | "superseded" | "unlisted", text, chars, lines:
            return SourceRow(text, chars, lines)
        case "erased" | "pruned", *_:
            raise NotFound(f"ref {ref} was erased")
        case "replaced", *_:
            raise NotFound(f"ref {ref} was erased when its title or folder was indexed again")
    raise NotFound(f"there is no ref {ref!r} in this project")


def sources(db: Connection, request: ListSources) -> list[Source]:
    rows = db.execute(
        "SELECT ref, title, origin, created, chars, lines, state,"
        " (SELECT path FROM projects WHERE projects.id = project) FROM sources"
        f" WHERE +text IS NOT NULL AND state != 'unlisted' AND {IN_PROJECT}"
        " AND id < coalesce((SELECT id FROM sources WHERE ref = :before), 1 << 62)"
        " AND (:documents IS NULL OR (kind != 'output') = :documents)"
        " ORDER BY id DESC LIMIT :limit",
        msgspec.structs.asdict(request),
    )
    return [
        Source(ref, title, origin, created, chars, lines, state == "superseded", project)
        for ref, title, origin, created, chars, lines, state, project in rows
    ]


def digests(db: Connection, request: GetDigests) -> dict[str, str | None]:
    """The kept digest of each ref that has one, and None for each that is erased for good."""
    rows = db.execute(
        "SELECT ref, digest FROM json_each(:refs) CROSS JOIN sources ON ref = value"
        f" WHERE (digest IS NOT NULL OR text IS NULL AND state != 'pruned') AND {IN_PROJECT}",
        {"refs": json.dumps(request.refs), "project": request.project},
    )
    return dict(rows)


def last_run(db: Connection, request: GetLastRun) -> LastRun:
    query = "SELECT summary FROM projects JOIN sources ON project = projects.id"
    rows = db.execute(f"{query} WHERE path = ? AND key = ?", (request.project, request.key))
    return next((LastRun(True, summary or b"") for (summary,) in list(rows)), LastRun(False))
