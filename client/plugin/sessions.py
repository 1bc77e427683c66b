"""The conversation core's adapter for the host's sessions. bundle/history.js reads their logs."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import msgspec

from ctxkeep.client import Client
from ctxkeep.common.deadline import STORE_TIMEOUT, Deadline
from ctxkeep.common.text.size import size
from ctxkeep.conversation.edits import Replacement, Surface
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.render.release import Ids
from ctxkeep.conversation.tariffs import tariff_name
from ctxkeep.plugin.channel import HostRequest, Json

# A locked store must not slow every step: after two slow plans in a row, steps go without for a
# while, unless they bring a user's input.
SLOW, REST = 1.0, 30.0
_REMEMBERED = 32  # sessions; the host sends another's history again when it is next used
_HOST_HEADROOM = 65_536


def budget(window: int | None, max_tokens: int | None) -> int | None:
    """The size at which the host compacts by default. Folding loses nothing, so it comes first."""
    if not window:
        return None
    most, left = window * 4 // 5, window - (max_tokens or 0) - _HOST_HEADROOM
    return min(most, left) if left > 0 else most


class Route(NamedTuple):
    """The settings that follow from a session's model."""

    tariff: str
    context_budget: int | None


class Session:
    """One of the host's sessions, as a conversation."""

    def __init__(self, client: Client, id: str, folder: str | None, route: Route) -> None:
        self.lock = threading.Lock()
        self._settings = client.settings
        self._keeper = client.keeper(
            f"dsh:{id}",
            foldable=["result"],
            complete=self._complete,
            project=folder,
            tariff=route.tariff,
            context_budget=route.context_budget,
        )
        self._planning: HostRequest  # the request that the screener is working for
        self._was_slow, self._rest_until = False, 0.0

    def update(self, start: int, entries: list[Json]) -> bool:
        """Take the items from `start` on. False if those before it are not here."""
        known = self._keeper.items
        if start > len(known):
            return False
        same = 0  # an input comes twice: before the host has logged it, and after
        for item, entry in zip(known[start:], entries, strict=False):
            if item.key != entry["key"]:
                break
            same += 1
        self._keeper.update(msgspec.convert(entries[same:], list[Item]), start + same)
        return True

    def plan(self, state: Json, host_request: HostRequest) -> Json:
        """The replacements and notes that the host's log does not have yet."""
        keeper, self._planning, began = self._keeper, host_request, time.monotonic()
        at_input = bool(keeper.items) and keeper.items[-1].kind == "user"
        if began < self._rest_until and not at_input:
            return {"folds": [], "notes": []}
        screens = at_input and self._settings.mode == "release"
        abridged = state.get("abridged")
        stubbed, dropped = set(state["stubbed"]), set(state["dropped"])
        surface = Surface(stubbed, dropped, set(state.get("altered", ())), abridged)
        edits = keeper.plan(
            overhead=state["overhead"],
            surface=surface,
            input_tokens=state.get("inputTokens"),
            deadline=STORE_TIMEOUT + screens * self._settings.screener_timeout_ms / 1000,
            cancel=host_request.cancel,
        )
        slow = (now := time.monotonic()) - began > SLOW
        self._rest_until = now + REST if slow and self._was_slow else 0
        self._was_slow = slow
        noted = set(state["noted"])
        folds = [
            new
            for new in edits.replacements
            if new.item.key not in stubbed and self._is_due(new, abridged or {})
        ]
        notes = [note for note in edits.notes if note.anchor.key not in noted]
        return {
            "folds": [{"message": fold.item.message, "text": fold.text} for fold in folds],
            "notes": [{"anchor": note.anchor.key, "text": note.text} for note in notes],
        }

    def release(self, ids: Ids, host_request: HostRequest) -> str:
        """The reply to context_release."""
        return self._keeper.release(ids, cancel=host_request.cancel)

    def _is_due(self, new: Replacement, abridged: Mapping[str, int]) -> bool:
        """Whether the log lacks this replacement. `abridged` has the bytes of each that it has.

        References that missed their request are passed over: the model has seen the whole text.
        """
        if new.folded:
            return True
        if new.item.key in abridged:
            return abridged[new.item.key] != size(new.text)
        latest = next(item for item in reversed(self._keeper.items) if item.kind != "user")
        return new.item.step == latest.step

    def _complete(self, prompt: str) -> str:
        provider, model = self._settings.screener_provider, self._settings.screener_model
        return str(self._planning.ask({"prompt": prompt, "provider": provider, "model": model}))


class Sessions:
    """The sessions that were used last."""

    def __init__(self, client: Client) -> None:
        self._settings = client.settings
        self._opening = threading.Lock()
        self._open = lru_cache(_REMEMBERED)(lambda *identity: Session(client, *identity))

    @contextmanager
    def synced(self, state: Json, host_request: HostRequest) -> Iterator[Session | None]:
        """The session, up to date and for this thread alone. None: the host must send it whole."""
        settings = self._settings
        route = Route(
            settings.tariff or tariff_name(state.get("model") or ""),
            settings.context_budget or budget(state.get("window"), state.get("maxTokens")),
        )
        with self._opening:
            session = self._open(state["id"], state.get("folder"), route)
        with session.lock:
            Deadline.after(None, host_request.cancel).check("another request for this session ran")
            yield session if session.update(state["start"], state["items"]) else None
