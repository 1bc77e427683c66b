"""Chooses what `prune` erases."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from apsw import Connection

from ctxkeep.common.errors import BadInput
from ctxkeep.common.wire.index import FOR_A_CONVERSATION, Prune
from ctxkeep.workers.index.store import uploads
from ctxkeep.workers.index.store.lookups import IN_STORE
from ctxkeep.workers.index.upkeep import chores

_EARLIER, _OUTPUT, _CONVERSATION, _DOCUMENT = range(4)  # the order in which they go for a size
_ORDERS = {"superseded": _EARLIER, "live": _OUTPUT, "unlisted": _CONVERSATION}  # by state
_LASTING = "sources", "follow_ups", "projects", "conversations"  # their rows stay after erasing
_IN_USE = 86_400  # seconds after its last request
_PAGES_OF_EMPTY_INDEX = 4  # beyond one for each table


class Erasable(NamedTuple):
    """A source, or the journal of a conversation."""

    order: int
    created: float
    in_project: bool
    source: int = 0
    text: int = 0
    chars: int = 0
    conversation: tuple[int, str] | None = None  # its project and its name
    stored: int = 0  # bytes of a journal's records

    @property
    def is_document(self) -> bool:
        return self.order == _DOCUMENT


class Choice(NamedTuple):
    """What to erase, and an estimate of the size that is then left."""

    chosen: list[Erasable]
    size: int


def choose(db: Connection, request: Prune) -> Choice:
    """All that is too old, and then what must go for the size. A running job's log stays.

    Raises BadInput if no choice meets the size. A size of 0 asks for all that there is.
    """
    growing, before = uploads.growing(db), request.before or 0
    needed, in_use = _in_use(db) if request.unasked else (set(), set())
    found = [*_sources(db, request), *_conversations(db, request)]
    found.sort(key=lambda each: (each.created >= before, each.order, each.created))
    sizes = _Sizes(db, found)
    limit = math.inf if request.max_size is None else request.max_size
    chosen = []
    for each in found:
        is_due = each.created < before or sizes.left > limit
        is_spared = each.text in growing or each.source in needed or each.conversation in in_use
        if is_due and each.in_project and not is_spared:
            chosen.append(each)
            sizes.take_out(each)
    if sizes.left > limit > 0 and not all(each.in_project for each in found):
        raise BadInput("other projects alone take more than that size; prune all projects instead")
    if sizes.left > limit > 0 and not request.unasked:
        jobs = ", with the logs of running jobs," if growing else ""
        raise BadInput(
            f"nothing was erased: the store{jobs} cannot be smaller than about"
            f" {math.ceil(sizes.left / 1000):,} kB. A size of 0 erases all that it can"
        )
    return Choice(chosen, round(sizes.left))


def _in_use(db: Connection) -> tuple[set[int], set[tuple[int, str]]]:
    """The sources that conversations of the last day need, and those conversations."""
    since = time.time() - _IN_USE
    query = "SELECT DISTINCT project, conversation FROM journal WHERE created > ?"
    sources = db.execute(
        f"WITH used AS (SELECT id FROM conversations WHERE (project, name) IN ({query}1))"
        " SELECT id FROM sources WHERE ref IN (SELECT ref FROM items WHERE conversation IN used"
        " UNION ALL SELECT ref FROM events WHERE conversation IN used)"
        # These may be on their way into a conversation's records.
        " OR created > ?1 AND (state = 'unlisted' OR origin = ?2)",
        (since, FOR_A_CONVERSATION),
    )
    return {id for (id,) in sources}, set(db.execute(query, (since,)))


def _sources(db: Connection, request: Prune) -> Iterator[Erasable]:
    """A conversation's texts are as old as its last request, and go with its journal."""
    rows = db.execute(
        "WITH used AS MATERIALIZED (SELECT conversations.id, max(created) AS time"
        " FROM conversations JOIN journal"
        " ON journal.project = conversations.project AND conversation = name GROUP BY 1)"
        " SELECT state, kind,"
        " max(created, iif(state != 'unlisted', 0, (SELECT coalesce(max(time), 0)"
        " FROM items JOIN used ON used.id = conversation WHERE items.ref = sources.ref))),"
        f" {IN_STORE}, id, text, chars FROM sources WHERE text IS NOT NULL",
        {"project": request.project},
    )
    for state, kind, *rest in rows:
        yield Erasable(_ORDERS[state] if kind == "output" else _DOCUMENT, *rest)


def _conversations(db: Connection, request: Prune) -> Iterator[Erasable]:
    rows = db.execute(
        f"SELECT max(created), {IN_STORE}, project, conversation,"
        " sum(length(data) + 2 * length(conversation) + 2 * length(key))"
        " FROM journal GROUP BY project, conversation",
        {"project": request.project},
    )
    for created, in_project, project, name, stored in rows:
        yield Erasable(
            _CONVERSATION, created, in_project, conversation=(project, name), stored=stored
        )


class _Sizes:
    """Estimates the store's size as things are taken out. Each has its share of the indexes."""

    def __init__(self, db: Connection, found: list[Erasable]) -> None:
        page = db.pragma("page_size")
        self.left = float(chores.file_bytes(db) - db.pragma("freelist_count") * page)
        trees = db.execute("SELECT count(*) FROM sqlite_schema WHERE rootpage").get
        journals = _past_first_pages(db, "journal", "items", "requests", "events")
        lasting = (trees + _PAGES_OF_EMPTY_INDEX) * page + _past_first_pages(db, *_LASTING)
        self._packed = dict(
            db.execute("SELECT text, total(length(data)) FROM blocks GROUP BY text")
        )
        self._text_growth = max(0, self.left - journals - lasting) / (
            sum(self._packed.values()) or 1
        )
        self._journal_growth = journals / (sum(each.stored for each in found) or 1)
        self._holders = Counter(each.text for each in found)
        passing = self._packed.keys() - self._holders.keys()  # on their way in, or out
        self.left -= sum(self._packed[text] for text in passing) * self._text_growth

    def take_out(self, erased: Erasable) -> None:
        self._holders[erased.text] -= 1
        if not self._holders[erased.text]:
            self.left -= self._packed.get(erased.text, 0) * self._text_growth
        self.left -= erased.stored * self._journal_growth


def _past_first_pages(db: Connection, *tables: str) -> int:
    """The bytes that these tables and their indexes take beyond those of empty ones."""
    query = "SELECT name FROM sqlite_schema WHERE tbl_name = ? AND rootpage"
    names = [name for table in tables for (name,) in db.execute(query, (table,))]
    size = "SELECT pgsize - pgsize / pageno FROM dbstat WHERE name = ? AND aggregate = TRUE"
    return sum(db.execute(size, (name,)).get for name in names)
