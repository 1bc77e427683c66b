"""The adapter for a list of messages: the caller's history in, the request's messages out."""

import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy

from ctxkeep.common.deadline import CANCEL_POLL, Deadline
from ctxkeep.common.errors import BadInput
from ctxkeep.conversation.formats import Message, MessageFormat, common_start
from ctxkeep.conversation.keeper import Keeper, Selection
from ctxkeep.conversation.render.release import Ids


class Conversation:
    """Prepares the requests of one conversation. It never changes the messages that it is given.

    `Client.conversation` makes one.
    """

    def __init__(self, keeper: Keeper, message_format: MessageFormat) -> None:
        self._keeper, self._format = keeper, message_format
        self._lock = threading.Lock()
        self._history: list[Message] = []  # a copy, to find where the next one differs
        self._overheads: dict[int, int] = {}  # by message

    def prepare(
        self,
        history: Sequence[Message],
        *,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> list[Message]:
        """The messages to send. A failure or a cancel costs savings only, and raises nothing."""
        with self._exclusively(deadline, cancel) as until:
            self._read(history)
            edits = self._keeper.plan(overhead=sum(self._overheads.values()), deadline=until)
        request = list(history)
        self._format.rewrite(request, edits.replacements)
        for note in reversed(edits.notes):
            self._format.add_note(request, note)
        return request

    def select(
        self,
        history: Sequence[Message],
        *,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Selection:
        """The earlier items that the latest user input needs, folded or not."""
        with self._exclusively(deadline, cancel) as until:
            self._read(history)
            return self._keeper.select(deadline=until)

    def release(
        self, ids: Ids, *, deadline: float | None = None, cancel: threading.Event | None = None
    ) -> str:
        """The reply to context_release, from the history that was last given."""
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

    def _read(self, history: Sequence[Message]) -> None:
        """Give the keeper the items of the messages that differ from the last history's."""
        if not isinstance(history, list | tuple):
            raise BadInput(f"history must be a list of messages, not {type(history).__name__}")
        history, items = list(history), self._keeper.items
        changed = common_start(self._history, history)
        if changed == len(history) == len(self._history):
            return
        if changed < len(self._history):  # a call is read again if its result has changed or gone
            changed = min([changed, *(item.step for item in items if item.message >= changed)])
        start, new_items, overheads = self._format.read(history, changed)
        self._history[start:] = deepcopy(history[start:])
        self._overheads = {i: n for i, n in self._overheads.items() if i < start} | overheads
        self._keeper.update(new_items, keep=bisect_left(items, start, key=lambda item: item.step))
