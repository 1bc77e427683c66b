"""The adapter for a list of messages: the caller's history in, the request's messages out."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ctxkeep.common.deadline import CANCEL_POLL, Deadline
from ctxkeep.common.errors import Cancelled, DeadlineExceeded
from ctxkeep.conversation.edits import Edits
from ctxkeep.conversation.formats import MessageFormat
from ctxkeep.conversation.history import History
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.keeper import Keeper, Selection
from ctxkeep.conversation.log import same_items
from ctxkeep.conversation.render.release import Ids
from ctxkeep.lookups.context import Finder, LookupContext
from ctxkeep.lookups.definition import Answer, answer, described
from ctxkeep.lookups.toolset import LOOKUPS


class _Prepared(NamedTuple):
    """The last request that was planned."""

    items: Sequence[Item]
    edits: Edits


class Conversation:
    """Prepares the requests of one conversation. It never changes the messages that it is given.

    `Client.conversation` makes one. With no `format`, the history shows which it is in.
    """

    def __init__(
        self, keeper: Keeper, format: str | MessageFormat | None, scope: LookupContext[Finder]
    ) -> None:
        self._keeper, self._history, self._scope = keeper, History(format), scope
        self._lock = threading.Lock()
        self._prepared: _Prepared | None = None

    @property
    def failure(self) -> str | None:
        """Why the last `prepare` had to do without the store. None if it did not."""
        return self._keeper.failure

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
                self._history.read(history, self._keeper)
                edits = self._keeper.plan(
                    overhead=self._history.overhead,
                    now=now,
                    input_tokens=input_tokens,
                    deadline=until,
                )
                self._prepared = _Prepared(tuple(self._keeper.items), edits)
                return self._history.edited(history, edits)
        except (Cancelled, DeadlineExceeded):
            return self._unplanned(history)

    def tools(self) -> list[dict[str, Any]]:
        """The definitions of ctx_search, ctx_read and context_release."""
        return described(LOOKUPS, self._scope.language)

    def call(
        self,
        name: str,
        arguments: object,
        *,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Answer:
        """Answer the model's call of one of `tools`. Its arguments are a dict, or JSON.

        It sees only what this conversation may. Whatever goes wrong is in the answer.
        """
        release = partial(self.release, deadline=deadline, cancel=cancel)
        context = replace(self._scope, release=release, deadline=deadline, cancel=cancel)
        return answer(LOOKUPS, context, name, arguments)

    def select(
        self,
        history: Sequence[Any],
        *,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Selection:
        """The earlier items that the latest user input needs, folded or not."""
        with self._exclusively(deadline, cancel) as until:
            self._history.read(history, self._keeper)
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

    def _unplanned(self, messages: Sequence[object]) -> list[Any]:
        """A request made without waiting for the call that holds the conversation."""
        history, last = History(self._history.format), self._prepared
        items = history.items(messages)
        extends = last and same_items(last.items, items) == len(last.items)
        edits = self._keeper.unplanned(items, last.edits if last and extends else None)
        return history.edited(messages, edits)
