"""What happened to a conversation's requests: how it is put on record, and what is read back.

It holds sizes, numbers, refs and the names of tools, and no text of the conversation.
"""

from typing import Literal

from msgspec import Struct

EventKind = Literal["digested", "referred", "folded", "fetched"]


class Event(Struct, array_like=True):
    """Something that was done with an item."""

    key: int  # the same for the same event, which counts once
    kind: EventKind
    number: int  # of the item; 0 for a fetch that named none
    tool: str
    size: int | None  # bytes left out or fetched; None for a digest that the history itself has
    ref: str = ""
    cached: int = 0  # of a fold: the bytes before it that can still hit the provider's cache


class SentRequest(Struct, array_like=True):
    """One request to the model. Sizes are in bytes."""

    key: int  # a hash of its history
    thread: int  # a hash of its first item, which tells a subagent from its parent
    length: int  # in items
    time: float
    size: int
    untouched: int  # its size with the history's own text, and without our tools and fetches
    compactions: int  # grows whenever the host's window is emptied, by a summary or by folds
    is_extra: bool  # it follows a step that only fetched, and so is made for our sake
    events: list[Event]


class Account(Struct):
    """Requests of one conversation, and their provider's prices."""

    host: str
    model: str
    hit_price: float
    write_price: float
    cache_lifetime: float
    requests: list[SentRequest]


class Figures(Struct, frozen=True):
    """The sums of some requests. All but the counts are estimates, in tokens."""

    requests: int = 0
    compactions: int = 0
    bill: int = 0  # for input, at the price of uncached tokens
    untouched_bill: int = 0
    saved: float = 0  # per cent of the untouched bill, net of all that ctxkeep added
    digested: int = 0  # these count a text once, however many requests it stays out of
    referred: int = 0
    folded: int = 0
    fetched: int = 0


class Session(Struct, frozen=True):
    """One conversation."""

    id: str
    host: str
    model: str
    project: str
    used: float
    figures: Figures


class RequestSize(Struct, frozen=True):
    """The tokens of one request, with and without ctxkeep."""

    time: float
    tokens: int
    untouched: int
    folded: bool
    compacted: bool


class EventRow(Struct, frozen=True):
    """An event as it is shown. `request` counts from 1."""

    request: int
    kind: EventKind
    number: int
    tokens: int
    ref: str
    title: str


class SessionDetails(Struct, frozen=True):
    """The latest requests and events of a conversation, oldest first."""

    session: Session
    requests: list[RequestSize]
    events: list[EventRow]
