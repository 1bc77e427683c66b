"""Chooses what `prune` erases."""

import math
from collections import Counter

from apsw import Connection

from ctxkeep.common.errors import BadInput
from ctxkeep.common.wire.index import Prune
from ctxkeep.workers.index.store.lookups import IN_PROJECT
from ctxkeep.workers.index.upkeep import chores


def idle_conversations(db: Connection, request: Prune) -> list[tuple[int, str]]:
    """The project and the name of each conversation with no record since `request.before`."""
    return list(
        db.execute(
            f"SELECT project, conversation FROM journal WHERE {IN_PROJECT}"
            " GROUP BY project, conversation HAVING max(created) < :before",
            {"project": request.project, "before": request.before},
        )
    )


def choose(db: Connection, request: Prune) -> tuple[dict[int, int], int]:
    """The sources to erase, with their characters, and an estimate of the size that is left.

    All that is too old goes. Then, for the size, earlier runs go first, then other output, and
    documents last, the oldest of each first.
    """
    rows = list(
        db.execute(
            f"SELECT id, text, chars, {IN_PROJECT}, created < :before AS old FROM sources"
            " WHERE text IS NOT NULL ORDER BY old DESC, state = 'live', kind != 'output', created",
            {"project": request.project, "before": request.before or 0},
        )
    )
    packed = dict(db.execute("SELECT text, total(length(data)) FROM blocks GROUP BY text"))
    size = float(chores.file_bytes(db) - db.pragma("freelist_count") * db.pragma("page_size"))
    growth = size / (sum(packed.values()) or 1)  # a text's share of the indexes is not known
    limit = math.inf if request.max_size is None else request.max_size
    holders, chosen = Counter(row[1] for row in rows), {}
    for id, text, chars, in_project, old in rows:
        if in_project and (old or size > limit):
            chosen[id] = chars
            holders[text] -= 1
            size -= 0 if holders[text] else packed.get(text, 0) * growth
    if size > limit and not all(row[3] for row in rows):
        raise BadInput("other projects alone take more than that size; prune all projects instead")
    return chosen, max(0, round(size))
