"""Reads and rewrites the messages of each provider's format. A format is a file in this folder."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from ctxkeep.conversation.edits import AddedNote, Replacement
from ctxkeep.conversation.items import Item

Message = dict[str, Any]


class Reading(NamedTuple):
    """What a history holds from the message `start` on."""

    start: int
    items: list[Item]
    overheads: dict[int, int]  # by message: the bytes that belong to no item, as a system prompt's


class MessageFormat(Protocol):
    """All that `Conversation` needs to know of a provider's messages."""

    def read(self, history: Sequence[Message], changed: int) -> Reading:
        """Read the messages from `changed`, or from the call that this one answers.

        Raises BadInput for a message of another format.
        """

    def rewrite(self, request: list[Message], replacements: Iterable[Replacement]) -> None:
        """Put copies with the new text in place of the request's messages."""

    def add_note(self, request: list[Message], note: AddedNote) -> None:
        """Put the note where the provider allows it. Later notes are added first."""


def common_start(first: list[Message], second: list[Message]) -> int:
    """How many messages the two lists begin with alike."""
    length = min(len(first), len(second))
    if first[:length] == second[:length]:
        return length
    return next(index for index in range(length) if first[index] != second[index])
