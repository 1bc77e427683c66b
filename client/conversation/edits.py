"""What the core tells an adapter about a request."""

from typing import NamedTuple

from ctxkeep.conversation.items import Item, Part


class Replacement(NamedTuple):
    """Text to send in place of one part of an item.

    For `arguments` it is a JSON object. For `signature` it is empty: the signed reasoning of the
    item's step is to be left out.
    """

    item: Item
    part: Part
    text: str
    folded: bool  # a stub; otherwise a digest, or text with references


class AddedNote(NamedTuple):
    """Text to add beside an item: before a user's own text, or after a step's last result."""

    anchor: Item
    text: str
    media: tuple[Item, ...] = ()  # the items whose images and files follow the text
    opens_turn: bool = False  # it must be sent in the user's role, after the results


class Edits(NamedTuple):
    """All that turns the untouched history into the request. Notes are in the history's order."""

    replacements: tuple[Replacement, ...] = ()
    notes: tuple[AddedNote, ...] = ()
    fingerprint: int = 0  # equal for equal edits


class Compaction(NamedTuple):
    """The answer to a host that is about to summarise its history."""

    # Why there are no edits. The keeper's reasons are "too little", "not allowed" and "not stored".
    refusal: str | None
    edits: Edits = Edits()
    tokens: tuple[int, int] = 0, 0  # estimates of the request before these edits, and after
