"""What was decided before each model request. This is a released store format.

A record holds hashes, numbers and decisions, never text: the text comes from the host's history,
and the same history with the same records gives the same bytes.
"""

from collections.abc import Iterable

import msgspec

from ctxkeep.conversation.items import ItemKind, Part

VERSION = 1
Folds = tuple[tuple[int, Part], ...]  # each an identity and a part


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    """The identities of the items that a note shows."""

    listed: tuple[int, ...] = ()  # new lines of the catalogue
    sections: dict[ItemKind, tuple[int, ...]] = {}
    released: tuple[int, ...] = ()
    stored: tuple[int, ...] = ()  # those released in part, whose rest ctx_read can give


class Decision(msgspec.Struct, frozen=True, omit_defaults=True):
    """The changes made for one request.

    It holds for every history that starts with the one that it was made for.
    """

    anchor: int  # the last item of that history
    branch: int  # the hash of all its items
    mode: str
    budget: int | None
    numbers: dict[int, int] = {}  # by identity, for the items that were new
    digested: tuple[int, ...] = ()
    folded: Folds = ()  # a note goes by its decision's anchor
    picked: tuple[int, ...] = ()  # spared until the next user input
    note: Note | None = None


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
    for data in records:
        record = msgspec.msgpack.decode(data, type=_Record)
        if record.version == VERSION:
            decisions += msgspec.msgpack.decode(record.decisions, type=list[Decision])
    return decisions
