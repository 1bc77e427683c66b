"""Requests to the index worker, and their replies."""

from hashlib import sha256
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from ctxkeep.common.settings import Language
from ctxkeep.common.wire.envelope import Body, Name, Pid, Service

Natural = Annotated[int, Meta(ge=0, lt=1 << 48)]
Ref = Annotated[str, Meta(max_length=64)]
Key = Annotated[bytes, Meta(min_length=1, max_length=32)]
TextKind = Literal["output", "markdown", "text"]
MAX_QUERY = 10_000
MAX_HITS = MAX_RANGES = MAX_CONTEXT = 100
LIMITS_LAST = 60.0
MAX_COUNTED = 10_000
TO_THE_END = (1 << 48) - 1
# A first and a last line. A negative first one counts from the end.
LineRange = tuple[Annotated[int, Meta(ge=-TO_THE_END, le=TO_THE_END)], Natural]
# The most in one reply, which must fit in a frame.
MAX_SOURCES, MAX_DIGESTS = 2000, 64


FOR_A_CONVERSATION = "conversation"  # the origin of output that a host's plugin had digested
NAMESPACE = "namespace:"  # no folder's path starts so


def namespace_name(namespace: str) -> str:
    """What the store calls a namespace, in the place of a project's path: only a hash."""
    return NAMESPACE + sha256(namespace.encode(errors="surrogatepass")).hexdigest()


def conversation_name(project: str, id: str) -> str:
    """What the store calls a conversation. An id can hold anything, so only its hash is written."""
    return sha256(ascii([project, id]).encode()).hexdigest()


# Writes. Each is keyed, so it is safe to send again.


class Write(Body):
    """The base of every request that changes the store."""

    service: ClassVar[Service] = "write"


class Block(Struct, array_like=True):
    """A part of a text."""

    start: Natural  # offset of its first character
    line: Natural  # the line that this character is on
    data: bytes  # UTF-8 in a zstd frame


class Append(Write):
    """Add blocks to an upload. One that is never committed goes with its process, or expires."""

    project: str
    upload: Key
    kind: TextKind
    pid: Pid
    expires: float  # by the wall clock
    blocks: list[Block]


class DigestRecord(Struct):
    """What the model was shown in place of some output."""

    shown: Natural  # characters
    kind: Name
    unaided: Natural | None  # the most characters that the host would have shown; None for all
    summary: bytes = b""  # for the next run of the command to compare with
    text: str | None = None  # None if all of the output was shown


class FileStamp(Struct, array_like=True, frozen=True):
    """What tells whether a file has changed."""

    size: Natural
    modified: int  # in nanoseconds
    hash: Key  # SHA-256


class Commit(Write):
    """Give an upload its ref, in the place of an earlier text with the same `key`."""

    project: str
    upload: Key
    ref: Ref
    title: str
    origin: str
    key: Key | None
    hash: Key | None  # the SHA-256 of the text; None for one that will grow
    chars: Natural
    lines: Natural
    digest: DigestRecord | None
    ref_is_hash: bool = False  # so a text that has this ref is the same, however it was masked
    unlisted: bool = False  # it is a conversation's, and the project's lists and searches lack it
    stamp: FileStamp | None = None  # of the file that `origin` names


class StoreTexts(Write):
    """Append and commit several small texts, in one transaction."""

    texts: list[tuple[Append, Commit]]


class Extend(Write):
    """Add blocks to a text that was committed with no hash, and give its new sizes."""

    project: str
    ref: Ref
    blocks: list[Block]
    chars: Natural
    lines: Natural
    shown: Natural
    unaided: Natural  # these two, as in DigestRecord
    ended: bool = False  # it will grow no more


class Abandon(Write):
    """Remove an upload that will not be committed."""

    upload: Key


class Stored(Struct, frozen=True):
    """The ref of a text that was stored, and the number of its units of search."""

    ref: str
    chunks: int


class Supersede(Write):
    """Make the source with this key an earlier one, with nothing in its place."""

    project: str
    key: Key
    summary: bytes = b""  # to keep under the key, for the command's next run to compare with


class Withdraw(Write):
    """Erase documents, as indexing their titles again would."""

    project: str
    refs: list[Ref]


class Forget(Write):
    """Erase one ref."""

    project: str | None  # None, here and below: every project. Prune and figures add namespaces
    ref: Ref


class Prune(Write):
    """Erase what was stored before a time, and then more until the store fits a size."""

    project: str | None
    before: float | None
    max_size: Natural | None
    dry_run: bool
    unasked: bool = False  # spare what conversations in use need, even if the size is missed


class KeepWithin(Write):
    """Have the store pruned to these limits between requests, for the next LIMITS_LAST seconds."""

    age: float | None
    size: Natural | None


class ForgetNamespace(Write):
    """Erase all that a namespace owns."""

    project: Annotated[str, Meta(pattern=f"^{NAMESPACE}")]


class Erased(Struct, frozen=True):
    """What was erased, or would be, and the store's size."""

    sources: int
    chars: int
    conversations: int
    bytes_before: int
    bytes_after: int
    shared_with: list[str] = []  # some of the refs that still hold the same text


class FinishErasing(Write):
    """Do now the erasing that would go on between requests."""


class Probe(Write):
    """Writes a word, searches for it and rolls back; then checks the whole file."""


class Repair(Write):
    """Rebuild the search index, or rename the file."""

    action: Literal["reindex", "set aside"]


# Reads


class Lookup(Body):
    """The base of every request that only reads."""

    service: ClassVar[Service] = "read"


class Search(Lookup):
    """Ask for the passages that best match a query."""

    project: str | None
    query: Annotated[str, Meta(max_length=MAX_QUERY)]
    limit: Annotated[int, Meta(ge=1, le=MAX_HITS)]
    full: bool
    ref: Ref | None = None  # only in this text
    counted: bool = True  # in `stats`, as a follow-up of what it finds
    conversation: str | bool = False  # also what has left its requests; True: all that any stored


class Hit(Struct, frozen=True):
    """A passage that matches a query."""

    title: str
    text: str
    ref: str
    line: int  # of the first character of `text`
    matches: list[tuple[int, int]]  # where in `text` to highlight
    earlier: bool = False  # from a run of a command that has been run again
    changed: bool = False  # from a file that has changed or gone since it was indexed


class Read(Lookup):
    """Ask for a page of one text."""

    project: str | None
    ref: Ref
    lines: Annotated[list[LineRange], Meta(max_length=MAX_RANGES)]
    grep: Annotated[str, Meta(max_length=MAX_QUERY)] | None
    offset: Natural | None
    context: Annotated[int, Meta(ge=0, le=MAX_CONTEXT)]
    whole_chars: Annotated[int, Meta(ge=1, le=1_000_000)]
    language: Language


class Page(Struct, frozen=True):
    """Part of a stored text, or its lines that match a pattern."""

    text: str
    first_line: int
    last_line: int
    total_lines: int
    next_offset: int | None  # ask again with this offset for more; None at the end
    literal: bool = False  # `grep` was no valid expression and was taken as plain text
    matches: int | None = None  # lines that `grep` matches, from this page on; at most MAX_COUNTED


class ListSources(Lookup):
    """Ask for the newest sources, or for those that are older than the ref `before`."""

    project: str | None
    limit: Annotated[int, Meta(ge=1, le=MAX_SOURCES)]
    before: Ref | None = None
    documents: bool | None = None  # only those, or only output


class Source(Struct, frozen=True):
    """One ref, and what it holds."""

    ref: str
    title: str
    origin: str
    created: float
    chars: int
    lines: int
    superseded: bool
    project: str = ""


class GetSavings(Lookup):
    """Ask what was kept out of the context since a time."""

    project: str | None
    since: float
    utc_offset: Annotated[int, Meta(ge=-86_400, le=86_400)]  # of the caller's days


class Saving(Struct, frozen=True):
    """The characters kept out and brought back, for one command on one day."""

    day: str
    command: str
    kept_out: int
    brought_back: int


class GetFollowUps(Lookup):
    """Ask how often the replies since a time were followed by another call."""

    project: str | None
    since: float


class FollowUps(Struct, frozen=True):
    """Of the replies of one kind: how many were followed by each action, and by any."""

    kind: str
    replies: int
    read: int
    searched: int
    rerun: int
    followed: int


class GetLastRun(Lookup):
    """Ask about the latest stored run of the command with this key."""

    project: str
    key: Key


class LastRun(Struct, frozen=True):
    is_stored: bool
    summary: bytes = b""  # what its digest left for the next run to compare with


class GetDigests(Lookup):
    """Ask for the digests that are kept under these refs. An erased ref is answered with None."""

    project: str | None
    refs: Annotated[list[Ref], Meta(max_length=MAX_DIGESTS)]


class Inspect(Body):
    """Ask for the store's state. As its own service, it is answered while others are stuck."""

    service: ClassVar[Service] = "inspect"


class StoreState(Struct, frozen=True):
    """How far behind the index is, and what is wrong with the store."""

    backlog: int  # characters stored and not yet indexed
    error: str | None
