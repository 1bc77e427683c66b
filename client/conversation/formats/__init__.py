"""Reads and rewrites messages. Each provider's shape of them is a file in this folder.

Messages of any other kind are shown in one of these shapes by a `MessageFormat`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ctxkeep.conversation.edits import AddedNote
from ctxkeep.conversation.items import Item

Message = dict[str, Any]
Restore = Callable[[Message, Any], Any]  # as `MessageFormat.from_dict`


@runtime_checkable
class MessageFormat(Protocol):
    """Lets a conversation take a framework's own messages, by showing each in a provider's shape.

    A message that does not change is sent as the object that it was, so the dict need hold only
    what the model reads. Fields and blocks that ctxkeep does not know pass through.
    """

    @property
    def shape(self) -> str:
        """That of the dicts: "openai", "anthropic" or "responses"."""

    def to_dict(self, message: Any) -> Message:
        """One message as one dict. It may share its values with the message."""

    def from_dict(self, changed: Message, original: Any) -> Any:
        """A copy of `original` with the dict's changes. For None, a new message of the user's."""


class Reading(NamedTuple):
    """What a history holds from the message `start` on."""

    start: int
    items: list[Item]
    overheads: dict[int, int]  # by message: the bytes that belong to no item, as a system prompt's


class Slot(NamedTuple):
    """A field of a message or of a block, which holds a string or a list of blocks."""

    holder: Message
    field: str


class Draft:
    """A request in the making. A message is copied when it is first to be changed."""

    def __init__(self, history: Sequence[object]) -> None:
        self.history = history
        self._copies: dict[int, Message] = {}
        self._neighbours: dict[int, list[Message]] = {}
        self._removed: set[int] = set()

    def __getitem__(self, index: int) -> Message:
        """The message to change, as dicts and lists that nobody else has."""
        if index not in self._copies:
            self._copies[index] = plain(self.history[index])
        return self._copies[index]

    def __len__(self) -> int:
        return len(self.history)

    def original(self, index: int) -> Message:
        """A copy of the message as the history has it."""
        message: Message = plain(self.history[index])
        return message

    def add_after(self, index: int, message: Message) -> None:
        """Add a message. No index changes."""
        self._neighbours.setdefault(index, []).append(message)

    def remove(self, index: int) -> None:
        """Leave a message out. No index changes."""
        self._removed.add(index)

    def finished(self, originals: Sequence[object], restore: Restore) -> list[Any]:
        """The request. The messages that were not changed are the `originals` themselves."""
        request = list(originals)
        for index, message in self._copies.items():
            request[index] = restore(message, originals[index])
        for index in sorted(self._removed | self._neighbours.keys(), reverse=True):
            added = [restore(message, None) for message in self._neighbours.get(index, [])]
            kept = [] if index in self._removed else [request[index]]
            request[index : index + 1] = kept + added
        return request


class Shape(Protocol):
    """All that `Conversation` needs to know of a provider's messages."""

    NAME: str
    TEXT: str  # the type of a text block that we add

    def check(self, message: Message) -> None:
        """Raise ValueError, with the reason, unless the message has this format."""

    def read(self, history: Sequence[Message], changed: int) -> Reading:
        """Read the messages from `changed`, or from the start of the step that holds it."""

    def content(self, message: Message, item: Item) -> Slot:
        """Where this message keeps the text and the media of its item."""

    def set_arguments(self, draft: Draft, item: Item, arguments: str) -> None:
        """Give a call other arguments, which are a JSON object."""

    def set_thinking(self, draft: Draft, item: Item, text: str) -> None:
        """Put other text in place of thinking that is not signed."""

    def unsign(self, draft: Draft, step: int) -> None:
        """Leave out a step's signed reasoning."""

    def add_after_results(self, draft: Draft, note: AddedNote, added: list[Message]) -> None:
        """Put a note's blocks after the results of its anchor's step."""


def plain(value: Any) -> Any:
    """A copy made of dicts and lists. An SDK's object becomes what the SDK would send for it."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if hasattr(value, "model_dump"):
        unsent = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", exclude_unset=True, by_alias=True, exclude=unsent)
    return value


def common_start(first: Sequence[object], second: Sequence[object]) -> int:
    """How many messages the two lists begin with alike."""
    length = min(len(first), len(second))
    if first[:length] == second[:length]:
        return length
    return next(index for index in range(length) if first[index] != second[index])
