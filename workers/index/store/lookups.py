"""Small lookups: what is stored, and what it saved."""

import os
import re
import sqlite3
from collections import defaultdict
from typing import NamedTuple

from ctxkeep.common.errors import NotFound
from ctxkeep.common.wire.index import GetSavings, JournalLoad, ListSources, Saving, Source

IN_PROJECT = "(:project IS NULL OR project = (SELECT id FROM projects WHERE path = :project))"


class SourceRow(NamedTuple):
    id: int
    chars: int
    lines: int


def find(db: sqlite3.Connection, project: str | None, ref: str) -> SourceRow:
    row = db.execute(
        f"SELECT state, id, chars, lines FROM sources WHERE ref = :ref AND {IN_PROJECT}",
        {"ref": ref, "project": project},
    ).fetchone()
    match row:
        case "live" | "superseded", id, chars, lines:
            return SourceRow(id, chars, lines)
        case "erased", *_:
            raise NotFound(f"ref {ref} was erased")
        case "replaced", *_:
            raise NotFound(f"ref {ref} was erased when its title was indexed again")
    raise NotFound(f"there is no ref {ref!r} in this project")


def sources(db: sqlite3.Connection, request: ListSources) -> list[Source]:
    rows = db.execute(
        "SELECT ref, title, origin, created, chars, lines, state FROM sources"
        f" WHERE state IN ('live', 'superseded') AND {IN_PROJECT} ORDER BY id DESC LIMIT :limit",
        {"project": request.project, "limit": request.limit},
    )
    return [
        Source(ref, title, origin, created, chars, lines, state == "superseded")
        for ref, title, origin, created, chars, lines, state in rows
    ]


def journal(db: sqlite3.Connection, request: JournalLoad) -> list[bytes]:
    rows = db.execute(
        "SELECT data FROM projects JOIN journal ON project = projects.id"
        " WHERE path = ? AND conversation = ? ORDER BY journal.id",
        (request.project, request.conversation),
    )
    return [data for (data,) in rows]


def savings(db: sqlite3.Connection, request: GetSavings) -> list[Saving]:
    rows = db.execute(
        "SELECT date(created, 'unixepoch', 'localtime'), kind, title, sources.chars - shown, 0"
        f" FROM sources WHERE shown IS NOT NULL AND created >= :since AND {IN_PROJECT}"
        " UNION ALL SELECT day, kind, title, 0, recalled.chars FROM recalled"
        " JOIN sources ON id = source"
        f" WHERE day >= date(:since, 'unixepoch', 'localtime') AND {IN_PROJECT}",
        {"project": request.project, "since": request.since},
    )
    totals: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0])
    for day, kind, title, kept_out, brought_back in rows:
        total = totals[day, _program(title) if kind == "output" else "(documents)"]
        total[0] += kept_out
        total[1] += brought_back
    return [Saving(*key, total[0], total[1]) for key, total in sorted(totals.items())]


def _program(command: str) -> str:
    """The name that a command is counted under: `cd app && CI=1 git log -p` is `git log`."""
    words = re.sub(r"^(?:cd \S+ ?(?:&&|;) ?|\w+=\S* )*", "", command).split()
    if not words:
        return "(erased)"
    verb = re.match(r"(?:-m )?[a-z][a-z-]*(?= |$)", " ".join(words[1:3]))
    return f"{os.path.basename(words[0]).rstrip(';:')} {verb[0] if verb else ''}".strip()
