"""Turns a caller's messages into items, and edits into the messages of a request."""

import operator
from bisect import bisect_left
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from ctxkeep.common.errors import BadInput
from ctxkeep.conversation.edits import Edits
from ctxkeep.conversation.formats import Message, MessageFormat, common_start, plain
from ctxkeep.conversation.formats.detection import SHAPES, accepting
from ctxkeep.conversation.formats.writing import write
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.keeper import Keeper


class _Written(NamedTuple):
    """A request, and what it was made of."""

    history: list[object]
    edits: Edits
    request: list[Any]

    def added(self, history: Sequence[object], edits: Edits) -> Edits | None:
        """The edits of the new messages. None unless the next request just extends this one."""
        old, length = self.edits, len(self.history)
        new = Edits(edits.replacements[len(old.replacements) :], edits.notes[len(old.notes) :])
        items = [*(each.item for each in new.replacements), *(note.anchor for note in new.notes)]
        is_extended = (
            all(map(operator.is_, self.history, history))
            and old.replacements + new.replacements == edits.replacements
            and old.notes + new.notes == edits.notes
            and all(item.step >= length for item in items)
            # Where a note goes depends on the message after it.
            and not any(note.anchor.message == length - 1 for note in old.notes[-1:])
        )
        return new if is_extended else None


class History:
    """Remembers the messages that it last read, so that it reads only those that differ."""

    def __init__(self, format: str | MessageFormat | None) -> None:
        self.format = format
        self._own = format if isinstance(format, MessageFormat) else None
        name = self._own.shape if self._own else format
        if name is not None and name not in [*SHAPES]:
            raise BadInput(
                f"unknown format {name!r}; choose from {', '.join(SHAPES)}, or give a MessageFormat"
            )
        self._shapes = [SHAPES[str(name)]] if name else [*SHAPES.values()]
        self._shape = self._shapes[0]
        self._given: list[object] = []  # a copy of the history, to find where the next one differs
        self._messages: list[Message] = []  # the same, as dicts
        self._overheads: dict[int, int] = {}  # by message
        self._last: _Written | None = None  # while the history has only grown since

    @property
    def overhead(self) -> int:
        """The bytes that belong to no item."""
        return sum(self._overheads.values())

    def read(self, history: Sequence[object], keeper: Keeper) -> None:
        """Give the keeper the items of the messages that differ from the last history's."""
        keeper.update(*self._news(history, keeper.items))

    def items(self, history: Sequence[object]) -> list[Item]:
        """The items of the first history that is read."""
        return self._news(history, ())[0]

    def edited(self, history: Sequence[object], edits: Edits) -> list[Any]:
        """The request that these edits make of the history that was last read."""
        if not self._own:  # the caller may change the dicts that it gets, so they are always new
            return write(self._shape, self._messages, edits).finished(history, lambda new, _: new)
        last, restore = self._last, self._own.from_dict
        if last and (added := last.added(history, edits)) is not None:
            draft = write(self._shape, self._messages, added)
            request = last.request + draft.finished(history, restore)[len(last.history) :]
        else:
            request = write(self._shape, self._messages, edits).finished(history, restore)
        self._last = _Written(list(history), edits, request)
        return list(request)

    def _news(self, history: Sequence[object], items: Sequence[Item]) -> tuple[list[Item], int]:
        """The items that are new, and how many of the known `items` come before them."""
        if not isinstance(history, list | tuple):
            raise BadInput(f"history must be a list of messages, not {type(history).__name__}")
        history = list(map(self._own.to_dict, history) if self._own else history)
        changed = common_start(self._given, history)
        if changed == len(history) == len(self._given):
            return [], len(items)
        given = deepcopy(history[changed:])
        messages = self._messages[:changed] + _as_dicts(given, changed)
        # What a framework lets through is not for us to refuse.
        shape = (
            self._shape if self._own else accepting(self._shapes, messages, self._shape, changed)
        )
        if shape is not self._shape:
            start = 0
        else:  # a call is read again if its result has changed or gone
            shrank = changed < len(self._messages)
            steps = (item.step for item in items if item.message >= changed) if shrank else ()
            start = min([changed, *steps])
        start, new_items, overheads = shape.read(messages, start)
        self._last = self._last if start >= len(self._messages) else None
        self._given[changed:], self._shape, self._messages = given, shape, messages
        self._overheads = {i: n for i, n in self._overheads.items() if i < start} | overheads
        return new_items, bisect_left(items, start, key=lambda item: item.step)


def _as_dicts(messages: list[object], first: int) -> list[Message]:
    """The messages as dicts. `first` is the place of the first in the history."""
    dicts = [plain(message) for message in messages]
    for index, message in enumerate(dicts, first):
        if not isinstance(message, dict):
            kind = type(message).__name__
            raise BadInput(f"message {index} must be a dict or an SDK's object, not {kind}")
    return dicts
