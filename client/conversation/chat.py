"""The adapter for OpenAI chat messages: the caller's history in, the request's messages out."""

import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy

from ctxkeep.client import DEADLINE
from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import BadInput
from ctxkeep.conversation.formats import openai as messages
from ctxkeep.conversation.formats.openai import Message
from ctxkeep.conversation.items import PARTS, Item, Part, size
from ctxkeep.conversation.keeper import Keeper, Selection
from ctxkeep.conversation.render.release import Ids
from ctxkeep.conversation.screener import CANCEL_POLL
from ctxkeep.conversation.view import View


class Conversation:
    """Made by `Client.conversation`. It never changes the messages that it is given."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._lock = threading.Lock()
        self._history: list[Message] = []  # a copy, to find where the next one differs
        self._overheads: dict[int, int] = {}  # bytes of each system prompt
        self._drawn: View | None = None
        self._texts: dict[int, dict[tuple[Part, str], str]] = {}  # by message
        self._rewritten: dict[int, Message] = {}

    def prepare(
        self,
        history: Sequence[Message],
        *,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> list[Message]:
        """The messages to send. A failure or a cancel costs savings only, and raises nothing."""
        with self._turn(deadline, cancel) as limit:
            self._read(history)
            self._keeper.plan(limit, overhead=sum(self._overheads.values()))
            return self._draw(list(history))

    def select(
        self,
        history: Sequence[Message],
        *,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Selection:
        """The earlier items that the latest user input needs, folded or not."""
        with self._turn(deadline, cancel) as limit:
            self._read(history)
            return self._keeper.select(limit)

    def release(
        self, ids: Ids, *, deadline: float | None = None, cancel: threading.Event | None = None
    ) -> str:
        """The reply to context_release, from the history that was last given."""
        with self._turn(deadline, cancel) as limit:
            return self._keeper.release(ids, limit)

    @contextmanager
    def _turn(self, deadline: float | None, cancel: threading.Event | None) -> Iterator[Limit]:
        limit = Limit.after(DEADLINE if deadline is None else deadline, cancel)
        while not self._lock.acquire(timeout=CANCEL_POLL):
            limit.check("another call on this conversation ran")
        try:
            yield limit
        finally:
            self._lock.release()

    def _read(self, history: Sequence[Message]) -> None:
        if not isinstance(history, list | tuple):
            raise BadInput(f"history must be a list of messages, not {type(history).__name__}")
        history, known = list(history), self._history
        same = messages.common_start(known, history)
        for index in range(same, len(history)):
            messages.check(history[index], index)
        if same == len(history) == len(known):
            return
        # A call and its result are one item, so reading starts at the call.
        while same and any(
            m["role"] == "tool" for m in history[same : same + 1] + known[same:][:1]
        ):
            same -= 1
        known[same:] = deepcopy(history[same:])
        self._overheads = {index: n for index, n in self._overheads.items() if index < same}
        for index in range(same, len(known)):
            if known[index]["role"] not in ("user", "assistant", "tool"):
                self._overheads[index] = size(messages.text_of(known[index]))
        keep = bisect_left(self._keeper.log.items, same, key=lambda item: item.step)
        self._keeper.update(messages.read(known, same), keep)

    def _draw(self, request: list[Message]) -> list[Message]:
        log, view = self._keeper.log, self._keeper.view
        if view is not self._drawn:
            self._drawn, self._texts, self._rewritten = view, {}, {}
        stale = {index for item in log.present(view.changed) for index in self._redraw(item, view)}
        view.changed.clear()
        for index in stale:
            self._rewritten[index] = messages.rewrite(self._history[index], self._texts[index])
        for index, message in self._rewritten.items():
            request[index] = message.copy()
        for anchor in reversed(view.notes):
            request.insert(
                self._note_place(log[anchor]), {"role": "user", "content": view.notes[anchor]}
            )
        return request

    def _redraw(self, item: Item, view: View) -> Iterator[int]:
        for part in PARTS[item.kind]:
            digest = view.digests.get(item.identity) if part == "result" else None
            if text := view.stubs.get((item.identity, part), digest):
                index, key = (item.step, item.key) if part == "arguments" else (item.message, "")
                self._texts.setdefault(index, {})[part, key] = text
                yield index

    def _note_place(self, anchor: Item) -> int:
        """Before an input, so that the user has the last word; never between call and result."""
        if anchor.kind == "user":
            return anchor.message
        place = anchor.step + 1
        while place < len(self._history) and self._history[place]["role"] == "tool":
            place += 1
        return place
