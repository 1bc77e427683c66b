"""The figures of `stats`: what replies saved, and how often another call followed them."""

import re
from collections import defaultdict
from functools import lru_cache

import msgspec
from apsw import Connection

from ctxkeep.common.commands.shell import first_program
from ctxkeep.common.wire.index import FollowUps, GetFollowUps, GetSavings, Saving
from ctxkeep.workers.index.store.lookups import IN_STORE


def follow_ups(db: Connection, request: GetFollowUps) -> list[FollowUps]:
    """For each kind of reply, the most frequent first."""
    done = "EXISTS (SELECT 1 FROM follow_ups WHERE source = id AND action LIKE '{}')"
    counts = ", ".join(f"sum({done.format(action)})" for action in ("read", "search", "rerun", "%"))
    rows = db.execute(
        f"SELECT digest_kind, count(*), {counts} FROM sources WHERE digest_kind IS NOT NULL"
        f" AND created >= :since AND {IN_STORE} GROUP BY 1 ORDER BY 2 DESC, 1",
        msgspec.structs.asdict(request),
    )
    return [FollowUps(*row) for row in rows]


def savings(db: Connection, request: GetSavings) -> list[Saving]:
    """The characters kept out and brought back, by day and command."""
    rows = db.execute(
        "SELECT date(created + :utc_offset, 'unixepoch'), kind, title,"
        " min(chars, coalesce(unaided, chars)) - shown, 0"
        f" FROM sources WHERE shown IS NOT NULL AND created >= :since AND {IN_STORE}"
        " UNION ALL SELECT date(time + :utc_offset, 'unixepoch'), kind, title, 0, follow_ups.chars"
        f" FROM follow_ups JOIN sources ON id = source WHERE time >= :since AND {IN_STORE}",
        msgspec.structs.asdict(request),
    )
    totals: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0])
    for day, kind, title, kept_out, brought_back in rows:
        total = totals[day, _program(title) if kind == "output" else "(documents)"]
        total[0] += kept_out
        total[1] += brought_back
    return [Saving(*key, total[0], total[1]) for key, total in sorted(totals.items())]


@lru_cache(1024)
def _program(command: str) -> str:
    """The name that a command is counted under: `cd app && CI=1 git log -p` is `git log`."""
    if (program := first_program(command)) is None:
        return "(erased)"
    verb = re.match(r"(?:-m )?[a-z][a-z-]*(?= |$)", " ".join(program.arguments[:2]))
    return f"{program.name.rstrip(':')} {verb[0] if verb else ''}".strip()
