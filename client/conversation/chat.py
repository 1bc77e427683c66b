"""The adapter for a list of messages: the caller's history in, the request's messages out."""

import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

from ctxkeep.common.deadline import CANCEL_POLL, Deadline
from ctxkeep.common.errors import BadInput, Cancelled, DeadlineExceeded
from ctxkeep.conversation.edits import Edits
from ctxkeep.conversation.formats import Message, common_start, plain
from ctxkeep.conversation.formats.detection import FORMATS, accepting
from ctxkeep.conversation.formats.writing import write
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.keeper import Keeper, Selection
from ctxkeep.conversation.log import same_items
from ctxkeep.conversation.render.release import Ids


class _Prepared(NamedTuple):
    """The last request that was planned."""

    items: Sequence[Item]
    edits: Edits


class Conversation:
    """Prepares the requests of one conversation. It never changes the messages that it is given.

    `Client.conversation` makes one. With no `format`, the history shows which it is in.
    """

    def __init__(self, keeper: Keeper, format: str | None) -> None:
        if format is not None and format not in [*FORMATS]:
            raise BadInput(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
        self._formats = [FORMATS[format]] if format else [*FORMATS.values()]
        self._keeper, self._format = keeper, self._formats[0]
        self._lock = threading.Lock()
        self._given: list[object] = []  # a copy of the history, to find where the next one differs
        self._messages: list[Message] = []  # the same, as dicts
        self._overheads: dict[int, int] = {}  # by message
        self._prepared: _Prepared | None = None

    def prepare(
        self,
        history: Sequence[Any],
        now: float | None = None,
        *,
        input_tokens: int | None = None,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> list[Any]:
        """The messages to send. A failure or a cancel costs savings only, and raises nothing.

        `now` is the request's time in seconds. `input_tokens` is the provider's count, cached
        tokens included, for the request that the latest assistant message answered.
        """
        try:
            with self._exclusively(deadline, cancel) as until:
                self._read(history)
                overhead, message_format = sum(self._overheads.values()), self._format
                edits = self._keeper.plan(
                    overhead=overhead, now=now, input_tokens=input_tokens, deadline=until
                )
                self._prepared = _Prepared(tuple(self._keeper.items), edits)
        except (Cancelled, DeadlineExceeded):
            return self._unplanned(history)
        return write(message_format, history, edits)

    def select(
        self,
        history: Sequence[Any],
        *,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Selection:
        """The earlier items that the latest user input needs, folded or not."""
        with self._exclusively(deadline, cancel) as until:
            self._read(history)
            return self._keeper.select(deadline=until)

    def release(
        self, ids: Ids = (), *, deadline: float | None = None, cancel: threading.Event | None = None
    ) -> str:
        """The reply to context_release, from the history that was last given.

        With no `ids`, that is the catalogue.
        """
        with self._exclusively(deadline, cancel) as until:
            return self._keeper.release(ids, deadline=until)

    @contextmanager
    def _exclusively(
        self, seconds: float | None, cancel: threading.Event | None
    ) -> Iterator[Deadline]:
        """Wait for other calls on this conversation to end, and give this one's deadline."""
        deadline = Deadline.after(seconds, cancel)
        while not self._lock.acquire(timeout=CANCEL_POLL):
            deadline.check("another call on this conversation ran")
        try:
            yield deadline
        finally:
            self._lock.release()

    def _read(self, history: Sequence[object]) -> None:
        """Give the keeper the items of the messages that differ from the last history's."""
        history, items = _as_list(history), self._keeper.items
        changed = common_start(self._given, history)
        if changed == len(history) == len(self._given):
            return
        given = deepcopy(history[changed:])
        messages = self._messages[:changed] + _as_dicts(given, changed)
        message_format = accepting(self._formats, messages, self._format, changed)
        self._given[changed:], shrank = given, changed < len(self._messages)
        if message_format is not self._format:
            changed = 0
        elif shrank:  # a call is read again if its result has changed or gone
            changed = min([changed, *(item.step for item in items if item.message >= changed)])
        self._format, self._messages = message_format, messages
        start, new_items, overheads = message_format.read(messages, changed)
        self._overheads = {i: n for i, n in self._overheads.items() if i < start} | overheads
        self._keeper.update(new_items, keep=bisect_left(items, start, key=lambda item: item.step))

    def _unplanned(self, history: Sequence[object]) -> list[Any]:
        """A request made without waiting for the call that holds the conversation."""
        messages = _as_dicts(_as_list(history), 0)
        message_format = accepting(self._formats, messages, self._formats[0], 0)
        items, last = message_format.read(messages, 0).items, self._prepared
        extends = last and same_items(last.items, items) == len(last.items)
        edits = self._keeper.unplanned(items, last.edits if last and extends else None)
        return write(message_format, history, edits)


def _as_list(history: object) -> list[object]:
    if not isinstance(history, list | tuple):
        raise BadInput(f"history must be a list of messages, not {type(history).__name__}")
    return list(history)


def _as_dicts(messages: list[object], first: int) -> list[Message]:
    """The messages as dicts. `first` is the place of the first in the history."""
    dicts = [plain(message) for message in messages]
    for index, message in enumerate(dicts, first):
        if not isinstance(message, dict):
            kind = type(message).__name__
            raise BadInput(f"message {index} must be a dict or an SDK's object, not {kind}")
    return dicts
