"""Requests to the index worker, and their replies."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from ctxkeep.common.wire.envelope import Body, Service

Natural = Annotated[int, Meta(ge=0, lt=1 << 48)]
Ref = Annotated[str, Meta(max_length=64)]
Key = Annotated[bytes, Meta(min_length=1, max_length=32)]
TextKind = Literal["output", "markdown", "text"]
MAX_QUERY = 10_000
MAX_HITS = 100


# Writes. Each is keyed, so it is safe to send again.


class Write(Body):
    service: ClassVar[Service] = "write"


class Block(Struct, array_like=True):
    start: Natural  # offset of its first character
    line: Natural  # the line that this character is on
    data: bytes  # UTF-8 in a zstd frame


class Append(Write):
    project: str
    ref: Ref
    kind: TextKind
    blocks: list[Block]


class Commit(Write):
    """Makes appended blocks a source, in the place of an earlier one with the same `key`."""

    project: str
    ref: Ref
    title: str
    origin: str
    key: Key | None
    chars: Natural
    lines: Natural
    shown: Natural | None  # the size of the digest that the model got instead


class Stored(Struct, frozen=True):
    ref: str
    chunks: int


class Supersede(Write):
    """Takes the source with this key out of search results, with nothing in its place."""

    project: str
    key: Key


class JournalAppend(Write):
    project: str
    conversation: str
    key: str
    data: bytes


class Forget(Write):
    project: str | None  # None, here and below, means every project
    ref: Ref


class Prune(Write):
    project: str | None
    before: float | None
    max_size: Natural | None
    dry_run: bool


class Erased(Struct, frozen=True):
    sources: int
    chars: int
    conversations: int
    bytes_before: int
    bytes_after: int


class Probe(Write):
    """Writes a word, searches for it and rolls back; then checks the whole file."""


class Repair(Write):
    action: Literal["reindex", "set aside"]


# Reads


class Lookup(Body):
    service: ClassVar[Service] = "read"


class Search(Lookup):
    project: str | None
    query: Annotated[str, Meta(max_length=MAX_QUERY)]
    limit: Annotated[int, Meta(ge=1, le=MAX_HITS)]
    full: bool


class Hit(Struct, frozen=True):
    title: str
    text: str
    ref: str
    line: int  # of the first character of `text`
    matches: list[tuple[int, int]]  # where in `text` to highlight


class Read(Lookup):
    project: str | None
    ref: Ref
    lines: tuple[Natural, Natural] | None
    grep: Annotated[str, Meta(max_length=MAX_QUERY)] | None
    offset: Natural | None


class Page(Struct, frozen=True):
    text: str
    first_line: int
    last_line: int
    total_lines: int
    next_offset: int | None  # ask again with this offset for more; None at the end
    literal: bool = False  # `grep` was no valid expression and was taken as plain text


class ListSources(Lookup):
    project: str | None
    limit: Natural


class Source(Struct, frozen=True):
    ref: str
    title: str
    origin: str
    created: float
    chars: int
    lines: int
    superseded: bool


class GetSavings(Lookup):
    project: str | None
    since: float


class Saving(Struct, frozen=True):
    day: str
    command: str
    kept_out: int
    brought_back: int


class JournalLoad(Lookup):
    """Answered with the `data` of each entry, oldest first."""

    project: str
    conversation: str


class Inspect(Body):
    """Has a service of its own, so that it is answered while reads and writes are stuck."""

    service: ClassVar[Service] = "inspect"


class StoreState(Struct, frozen=True):
    backlog: int  # characters stored and not yet indexed
    error: str | None
