"""Small lookups: what is stored, and what it saved."""

import json
import os
import re
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

import msgspec
from apsw import Connection

from ctxkeep.common.errors import NotFound
from ctxkeep.common.wire.index import (
    GetDigests,
    GetSavings,
    JournalLoad,
    JournalPage,
    ListSources,
    Saving,
    Source,
)

IN_PROJECT = "(:project IS NULL OR project = (SELECT id FROM projects WHERE path = :project))"


_JOURNAL_PAGE = 4 << 20  # bytes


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
        case "live" | "superseded", text, chars, lines:
            return SourceRow(text, chars, lines)
        case "erased", *_:
            raise NotFound(f"ref {ref} was erased")
        case "replaced", *_:
            raise NotFound(f"ref {ref} was erased when its title or folder was indexed again")
    raise NotFound(f"there is no ref {ref!r} in this project")


def sources(db: Connection, request: ListSources) -> list[Source]:
    rows = db.execute(
        "SELECT ref, title, origin, created, chars, lines, state FROM sources"
        f" WHERE +text IS NOT NULL AND {IN_PROJECT}"
        " AND id < coalesce((SELECT id FROM sources WHERE ref = :before), 1 << 62)"
        " ORDER BY id DESC LIMIT :limit",
        {"project": request.project, "limit": request.limit, "before": request.before},
    )
    return [
        Source(ref, title, origin, created, chars, lines, state == "superseded")
        for ref, title, origin, created, chars, lines, state in rows
    ]


def journal(db: Connection, request: JournalLoad) -> JournalPage:
    """A page of a conversation's records. It has at least one, unless there are none."""
    rows = list(
        db.execute(
            "SELECT journal.id, length(data) FROM projects JOIN journal ON project = projects.id"
            " WHERE path = ? AND conversation = ? AND journal.id > ? ORDER BY journal.id",
            (request.project, request.conversation, request.after),
        )
    )
    count = bisect_right(list(accumulate(size for _, size in rows)), _JOURNAL_PAGE) or 1
    query = "SELECT data FROM journal WHERE id = ?"
    records = [db.execute(query, (id,)).get for id, _ in rows[:count]]
    return JournalPage(records, rows[count - 1][0] if rows[count:] else None)


def digests(db: Connection, request: GetDigests) -> dict[str, str | None]:
    """The kept digest of each ref that has one, and None for each that was erased."""
    rows = db.execute(
        "SELECT ref, digest FROM json_each(:refs) CROSS JOIN sources ON ref = value"
        f" WHERE (digest IS NOT NULL OR text IS NULL) AND {IN_PROJECT}",
        {"refs": json.dumps(request.refs), "project": request.project},
    )
    return dict(rows)


def savings(db: Connection, request: GetSavings) -> list[Saving]:
    """The characters kept out and brought back, by day and command."""
    rows = db.execute(
        "SELECT date(created + :utc_offset, 'unixepoch'), kind, title, sources.chars - shown, 0"
        f" FROM sources WHERE shown IS NOT NULL AND created >= :since AND {IN_PROJECT}"
        " UNION ALL SELECT date(time + :utc_offset, 'unixepoch'), kind, title, 0, follow_ups.chars"
        f" FROM follow_ups JOIN sources ON id = source WHERE time >= :since AND {IN_PROJECT}",
        msgspec.structs.asdict(request),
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
