"""The host's sessions, as conversations. The JavaScript reads their histories as items."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ctxkeep.client import Client
from ctxkeep.common.deadline import STORE_TIMEOUT, Deadline
from ctxkeep.common.settings import Settings
from ctxkeep.conversation import Edits, Surface
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.keeper import Keeper
from ctxkeep.conversation.ledger import Host
from ctxkeep.conversation.on_demand import OnDemand
from ctxkeep.conversation.render.release import Ids
from ctxkeep.conversation.signatures import is_signed
from ctxkeep.conversation.tariffs import HOUR_LONG_CACHE, follows_model, tariff_name
from ctxkeep.plugin.abilities import HOSTS, Abilities
from ctxkeep.plugin.channel import HostRequest, Json

# A locked store must not slow every step: after two slow plans in a row, steps go without for a
# while, unless they bring a user's input.
SLOW, REST = 1.0, 30.0
_COMPACTING = 20.0  # seconds, which is a third of a usual summary
_REMEMBERED = 32  # sessions; the host sends another's history again when it is next used


class SessionRules(NamedTuple):
    """What a host allows in its sessions."""

    replies: Mapping[str, "Reply"]  # by the type of a request that carries a session
    # The tokens at which the host compacts by default, from a model's window and longest reply.
    compacts_at: Callable[[int, int], int]
    lends_model: bool  # it answers the screener's prompts
    longest_release: int | None = None  # bytes; the host would cut a much longer reply
    # Completes the state that the JavaScript sends, where that cannot read the items itself.
    read: Callable[[Json], Json] = lambda state: state


Reply = Callable[["Session", Json, HostRequest], Json]


def conversation_id(host: str, state: Json) -> str:
    """The id of a session's conversation, which its forks and its subagents share."""
    return f"{host}:{state['conversation']}"


def compacting(host_request: HostRequest) -> Deadline:
    """The deadline for storing all that a compaction takes."""
    return Deadline.after(_COMPACTING, host_request.cancel)


def surface_of(state: Json) -> Surface:
    """What has become of a session's items in the host's own log."""
    return Surface(
        stubbed=set(state.get("stubbed", ())),
        dropped=set(state.get("dropped", ())),
        altered=set(state.get("altered", ())),
        abridged=state.get("abridged", ()),
        stubbed_arguments=set(state.get("stubbedArguments", ())),
        references=state.get("references", {}),
    )


def model_settings(settings: Settings, state: Json, rules: SessionRules) -> dict[str, Any]:
    """The settings that follow from a session's model, where the user has set none."""
    found: dict[str, Any] = {"model": state.get("model") or ""}
    own = replace(settings, model=settings.model or found["model"])
    price, hit, write = state.get("prices") or (0, 0, 0)
    if follows_model(own) and 0 < (hit or 0) <= (price or 0):  # a host has 0 for what it lacks
        found["cache_hit_price"] = hit / price
        found["cache_write_price"] = min(max(1, (write or 0) / price), 100)
    if window := state.get("window"):  # folding loses nothing, so it comes before compaction
        limit = rules.compacts_at(window, state.get("maxTokens") or 0)
        found["context_budget"] = limit if limit > 0 else window * 4 // 5
    if (own.tariff or tariff_name(own.model)) == "anthropic" and state.get("longCache"):
        found |= HOUR_LONG_CACHE
    return {name: value for name, value in found.items() if getattr(settings, name) in ("", None)}


class Session:
    """One of the host's sessions. `open_keeper` takes the function that answers the screener."""

    def __init__(
        self,
        open_keeper: Callable[..., Keeper],
        settings: Settings,
        rules: SessionRules,
        abilities: Abilities,
    ) -> None:
        self.lock = threading.Lock()
        self._settings, self._rules, self._abilities = settings, rules, abilities
        self.state: Json = {}  # as the host last gave it
        self._keeper = open_keeper(complete=self._complete if rules.lends_model else None)
        self._planning: HostRequest  # the request that the screener is working for
        self._was_slow, self._rest_until = False, 0.0

    @property
    def items(self) -> Sequence[Item]:
        """The history."""
        return self._keeper.items

    @property
    def made_room(self) -> tuple[int, int] | None:
        """If the last plan folded to stay below the host's limit: the tokens before and after."""
        return self._keeper.made_room

    @property
    def failure(self) -> str | None:
        """Why the store last failed, unless it has worked since."""
        return self._keeper.failure

    def update(self, state: Json) -> bool:
        """Take the host's state, with the items from its `start` on. False: those before lack."""
        if state["start"] > len(self.items):
            return False
        judged = [entry | {"signed": is_signed(entry.get("reasoning"))} for entry in state["items"]]
        items = msgspec.convert(judged, list[Item])
        self._keeper.update(
            (replace(i, fixed=self._abilities.fixed(i)) for i in items), state["start"]
        )
        self.state = state
        return True

    def plan(self, host_request: HostRequest) -> Edits | None:
        """The edits for the next request. None while the store is given a rest."""
        state = self.state
        self._planning, began = host_request, time.monotonic()
        at_input = bool(self.items) and self.items[-1].kind == "user"
        if began < self._rest_until and not at_input:
            return None
        screens = at_input and self._settings.mode == "release"
        edits = self._keeper.plan(
            overhead=state["overhead"],
            surface=surface_of(state),
            input_tokens=state.get("inputTokens"),
            refreshed=state.get("refreshed"),
            last_edits=int(state["lastEdits"]) if state.get("lastEdits") else None,
            deadline=STORE_TIMEOUT + screens * self._settings.screener_timeout_ms / 1000,
            cancel=host_request.cancel,
        )
        slow = (now := time.monotonic()) - began > SLOW
        self._rest_until = now + REST if slow and self._was_slow else 0
        self._was_slow = slow
        return edits

    def on_demand(self) -> OnDemand:
        """The edits that the host can ask for outside a plan."""
        return self._keeper.on_demand(surface_of(self.state), self.state.get("overhead", 0))

    def release(self, ids: Ids, host_request: HostRequest) -> str:
        """The reply to context_release."""
        return self._keeper.release(
            ids, longest=self._rules.longest_release, cancel=host_request.cancel
        )

    def _complete(self, prompt: str) -> str:
        provider, model = self._settings.screener_provider, self._settings.screener_model
        return str(self._planning.ask({"prompt": prompt, "provider": provider, "model": model}))


class Sessions:
    """The sessions that were used last."""

    def __init__(self, client: Client, host: str, rules: SessionRules) -> None:
        self._client, self._host, self._rules = client, host, rules
        self._opening = threading.Lock()
        self._open: dict[str, tuple[dict[str, Any], Session]] = {}  # with its options; oldest first

    @contextmanager
    def synced(self, state: Json, host_request: HostRequest) -> Iterator[Session | None]:
        """The session, up to date and for this thread alone. None: the host must send it whole."""
        with self._opening:
            state = self._rules.read(state)
            session = self._session(state)
        with session.lock:
            Deadline.after(None, host_request.cancel).check("another request for this session ran")
            yield session if session.update(state) else None

    def _session(self, state: Json) -> Session:
        """The open session, or a new one if its model or its folder has changed."""
        client, rules, id = self._client, self._rules, state["id"]
        options = model_settings(client.settings, state, rules)
        options |= {"id": conversation_id(self._host, state), "project": state.get("folder")}
        opened_with, session = self._open.pop(id, (None, None))
        if session is None or opened_with != options:
            abilities = HOSTS[self._host]
            kept = {"signature"} if client.settings.keep_reasoning else set()
            foldable = [part for part in abilities.foldable if part not in kept]
            host = Host(self._host, abilities.tool_bytes(client.settings.language), compacts=True)
            open_keeper = partial(
                client.keeper, foldable=foldable, whole_history=True, host=host, **options
            )
            session = Session(open_keeper, client.settings, rules, abilities)
        self._open[id] = options, session
        if len(self._open) > _REMEMBERED:
            del self._open[next(iter(self._open))]
        return session
