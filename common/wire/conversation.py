"""Requests to the index worker about conversations, and their replies."""

from typing import Annotated

from msgspec import Meta, Struct, field

from ctxkeep.common.wire.index import MAX_SOURCES, Append, Commit, Lookup, Natural, Ref, Write
from ctxkeep.common.wire.ledger import Account

MAX_ITEM_CHARS = 500_000  # in one reply, which must fit in a frame


class ItemText(Struct, frozen=True, array_like=True):
    """Where one text of a conversation's item is stored. A call has two, arguments and result."""

    number: Natural
    is_arguments: bool
    title: str  # its number, and who said it
    ref: Ref


class StoredItems(Struct):
    """The items that go into the store together with a record of the journal."""

    uploads: list[tuple[Append, Commit]] = []  # small texts; large ones have gone ahead
    texts: list[ItemText] = []
    left: list[Natural] = []  # the numbers of items that have left the requests, for search
    highest: Natural = 0  # of the numbers that the record gives out
    account: Account | None = None


class JournalAppend(Write):
    """Add a record to a conversation's journal, unless one follows `after`. Says whether it did."""

    project: str
    conversation: str
    key: str
    data: bytes
    after: str  # the key of the last record that the sender knows
    items: StoredItems = field(default_factory=StoredItems)


class JournalLoad(Lookup):
    """Ask for a page of a conversation's records, oldest first."""

    project: str
    conversation: str
    after: str  # a record's key; from the start, if there is none with it


class JournalPage(Struct, frozen=True):
    records: list[bytes]
    last: str  # the key of the last of them, or else `after`
    more: bool
    highest_erased: int | None = None  # if records were erased, the highest number given out


class GetItems(Lookup):
    """Ask for the start of each text of these items, until so many characters are in the reply."""

    project: str
    conversation: str
    numbers: list[Natural]
    chars_each: Natural
    chars_in_all: Annotated[int, Meta(ge=0, le=MAX_ITEM_CHARS)]


class ItemCopy(Struct, frozen=True):
    """The stored copy of one text of an item."""

    place: ItemText
    start: str | None  # None if it was erased
    lines: int = 0
    is_whole: bool = True


class ListSessions(Lookup):
    """Ask for the conversations that were used last."""

    project: str | None
    limit: Annotated[int, Meta(ge=1, le=MAX_SOURCES)]


class GetSession(Lookup):
    """Ask for the conversation that has this id, or whose name starts with it."""

    project: str | None
    id: str


class GetFigures(Lookup):
    """Ask for the sums of all conversations' requests since a time."""

    project: str | None
    since: float
