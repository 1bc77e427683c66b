"""What was decided before each model request. This is a released store format.

A record holds hashes, numbers and offsets, never text: requests are made from the host's history.
Every choice is in the record, so the same history gives the same bytes whatever the policy becomes.
"""

from collections.abc import Iterable

import msgspec

from ctxkeep.conversation.items import ItemKind, Part, Piece

VERSION = 3
Folds = tuple[Piece, ...]
Spans = tuple[tuple[int, int], ...]  # each a start and an end in a text


class Repeat(msgspec.Struct, frozen=True, array_like=True):
    """The lines from `start` up to `stop` of a result, which an earlier item also shows."""

    start: int
    stop: int
    source: int
    part: Part
    place: int | None = None  # where they start in the source; not known before version 3


class Abridgement(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a result leaves out because the request shows it already."""

    repeats: tuple[Repeat, ...] = ()
    paths_once: bool = False  # a search's lines of context do not repeat their path


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    """The identities of the items that a note shows."""

    listed: tuple[int, ...] = ()  # new lines of the catalogue
    sections: dict[ItemKind, tuple[int, ...]] = {}
    released: tuple[int, ...] = ()
    stored: tuple[int, ...] = ()  # those released in part, whose rest ctx_read can give
    media: tuple[int, ...] = ()  # those whose images and files come back
    opens_turn: bool = False  # it is the user's message, so that no earlier reasoning is needed
    compacted: bool = False  # it says that folds took the place of the host's summary


class Change(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """New edits to a request. Numbers are the identities of items."""

    digested: tuple[int, ...] = ()
    abridged: dict[int, Abridgement] = {}
    folded: Folds = ()  # a note goes by its decision's anchor
    names: dict[int, Spans] = {}  # what each stub keeps, by its place in `folded`
    failed: tuple[int, ...] = ()  # calls whose results say that they failed, as their stubs do
    running: dict[int, Spans] = {}  # by call: the handles of what it left running, in its result
    language: str = ""
    dropped: tuple[int, ...] = ()  # the host has removed these items
    altered: tuple[int, ...] = ()  # and has put a text that we do not know in these results' place


class Decision(Change, frozen=True, omit_defaults=True):
    """The change that was made for one request, and what is known of that request.

    It holds for every history that starts with the one that it was made for.
    """

    anchor: int  # the last item of that history
    branch: int  # the hash of all its items
    mode: str  # empty in a record that only stores items: no request takes edits from it
    budget: int | None
    numbers: dict[int, int] = {}  # by identity, for the items that were new
    stored: tuple[int, ...] = ()  # the items whose text went into the store with this record
    left: tuple[int, ...] = ()  # those that have left the requests, and that search now finds
    picked: tuple[int, ...] = ()  # spared until the next user input
    note: Note | None = None
    serial: int = 0  # a later record with this branch and serial takes this one's place
    time: float | None = None
    refreshed: float | None = None  # until when the host had kept the cache warm
    # All results that were sent whole because their digests could not be had in time.
    awaiting_digest: tuple[int, ...] = msgspec.field(default=(), name="owed")
    # The request had none of the earlier decisions' edits.
    starts_over: bool = msgspec.field(default=False, name="afresh")
    unsigned: bool = False  # all signed reasoning so far is left out
    keeps_turn: bool = False  # but for that of the turn under way
    fingerprint: int | None = None  # of the request's edits, if known
    compacts: bool = False  # its folds take the place of the host's summary
    size: int = 0  # of the request, in bytes


class _Record(msgspec.Struct):
    version: int
    decisions: msgspec.Raw


def encode(decisions: list[Decision]) -> bytes:
    """One record of the journal."""
    return msgspec.msgpack.encode({"version": VERSION, "decisions": decisions})


def decode(records: Iterable[bytes]) -> list[Decision]:
    """The decisions in these records.

    Records of a later version are passed over: their folds are undone, and nothing is lost.
    """
    decisions: list[Decision] = []
    edited = False
    for data in records:
        record = msgspec.msgpack.decode(data, type=_Record)
        if record.version > VERSION:
            continue
        for decision in msgspec.msgpack.decode(record.decisions, type=list[Decision]):
            edited = edited or bool(decision.digested or decision.folded or decision.note)
            decisions.append(_from_version_1(decision, edited) if record.version == 1 else decision)
    return decisions


def _from_version_1(decision: Decision, edited: bool) -> Decision:
    """The decision as it can be applied today.

    Its folds of thinking go, since a provider may need that back in full. So do its quotes of long
    items, whose refs were made in another way. What its request showed is known only if nothing
    had been `edited`.
    """
    folded = tuple(fold for fold in decision.folded if fold[1] != "thinking")
    if note := decision.note:
        released = tuple(identity for identity in note.released if identity not in note.stored)
        note = Note(note.listed, note.sections, released)
    fingerprint = None if edited else 0
    return msgspec.structs.replace(decision, folded=folded, note=note, fingerprint=fingerprint)
