"""The core of a conversation, for any host. It takes items, and says what to replace and to add.

An adapter keeps one Keeper for each session, from `Client.keeper(id, foldable=...)`. Before every
model request it brings the items up to date, and applies the edits to the untouched history:

    keeper.update(new_items, keep=count_of_items_that_are_unchanged)
    edits = keeper.plan()
    for new in edits.replacements: ...  # send new.text in place of new.part of new.item
    for note in edits.notes: ...        # add note.text beside note.anchor

The edits are all that is in force, not only what is new. A note that they lack was folded, and a
result that they lack is sent whole again.

Set `signed` on the items of a step that has signed or encrypted reasoning. Each request then
extends the one before, until the part "signature" tells the adapter to leave a step's reasoning
out. In mid-turn that comes with a note that `opens_turn`. A host that cannot do so omits
"signature" from `foldable`, and gets no folds.

Items are the history in order, with their original text, and without system prompts, the host's
own notices or our notes. `key` is the host's name for an item. It must be the same in every
process, so for an input that the host has not logged yet, use its message id. A fork and a subagent
take their parent's conversation id, and so share its numbers and find its text.

A host that keeps our changes in its own log, or that still has what it compacted, passes `surface`:
what its request holds now. It skips the edits that it already has. If it says which results have
our references, it gets references too, and a replacement with the whole text when one is to be
restored. A host that cannot change each request uses `on_demand` in the place of `plan`.

`deadline` is in seconds, and `cancel` is an event. No call raises for a broken cluster. One thread
at a time may use a Keeper, except for `release`, `unplanned` and `sent_unplanned`. Any number of
Keepers, in any processes, may serve one conversation.
"""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, get_args

from msgspec.structs import replace

from ctxkeep.common.deadline import STORE_TIMEOUT, Deadline
from ctxkeep.common.errors import BadInput
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.size import size
from ctxkeep.conversation import auto_mode, release_mode
from ctxkeep.conversation.binding import Binding, Break, without_reasoning
from ctxkeep.conversation.decisions import Change, Decision, Note
from ctxkeep.conversation.edits import Edits
from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.ledger import Host, unseen_bytes
from ctxkeep.conversation.on_demand import OnDemand
from ctxkeep.conversation.policy.baseline import baseline
from ctxkeep.conversation.policy.budget import Room, room_for
from ctxkeep.conversation.policy.references import abridgements
from ctxkeep.conversation.render import quoting, release
from ctxkeep.conversation.screener import Screened, Screener
from ctxkeep.conversation.state import ConversationState, with_outcome
from ctxkeep.conversation.store import ConversationStore, Saving
from ctxkeep.conversation.surface import Surface, edits_for
from ctxkeep.conversation.tariffs import tariff_of
from ctxkeep.conversation.view import View


class Selection(NamedTuple):
    """The earlier items that a user's input needs, best first."""

    baseline: list[Item]
    screened: list[Item]
    fallback: str | None  # why the screener was not used


class _Request(NamedTuple):
    """What the host says of the request that is to be planned."""

    overhead: int
    surface: Surface | None
    time: float
    counted_tokens: int = 0
    refreshed: float | None = None
    last_edits: int | None = None


class Keeper:
    """Decides what each request of one conversation holds.

    `foldable` lists the parts that the host can replace; None means all. With `digests`, long
    results are replaced by their digests on arrival; a function chooses among them. With
    `whole_history`, the host promises to go on giving the items that it compacts, so an item is
    stored only when it leaves the request. With `maybe_edited`, a history that is not on record may
    have been sent with our edits under another id or store, so its reasoning is not trusted.
    """

    def __init__(
        self,
        store: ConversationStore,
        screener: Screener,
        settings: Settings,
        foldable: Collection[Part] | None,
        digests: bool | Callable[[Item], bool],
        whole_history: bool,
        maybe_edited: bool,
        host: Host,
    ) -> None:
        self.tariff = tariff_of(settings)
        self._store, self._screener, self._settings = store, screener, settings
        foldable = get_args(Part) if foldable is None else foldable
        wanted = digests if callable(digests) else lambda _: bool(digests)
        self._state = state = ConversationState(
            store, settings, foldable, wanted, whole_history, host
        )
        self._log, self._journal, self._archive = state.log, state.journal, state.archive
        self._digests, self._binding = state.digests, Binding(state.journal, maybe_edited)
        # If the last plan folded to meet the budget: estimates of its tokens before and after.
        self.made_room: tuple[int, int] | None = None

    @property
    def items(self) -> Sequence[Item]:
        """The history, with each item's number."""
        return self._log.items

    @property
    def digests(self) -> Mapping[int, str]:
        """The digests that were made, by identity."""
        return self._digests.texts

    @property
    def failure(self) -> str | None:
        """Why the store last failed, unless it has worked since."""
        return self._store.failure

    def update(self, items: Iterable[Item], keep: int = 0) -> None:
        """Make the history the first `keep` items that it had, and then `items`."""
        self._state.update(items, keep)

    def plan(
        self,
        *,
        overhead: int = 0,
        surface: Surface | None = None,
        now: float | None = None,
        input_tokens: int | None = None,
        refreshed: float | None = None,
        last_edits: int | None = None,
        deadline: float | Deadline | None = None,
        cancel: threading.Event | None = None,
    ) -> Edits:
        """The edits for the next request.

        `overhead` is its bytes that belong to no item, and `now` its time in seconds.
        `input_tokens` is the provider's count, cached tokens included, for the request that the
        latest assistant message answered. A host that knows can say until when it has `refreshed`
        the cache by itself, and give the fingerprint of the `last_edits` that it sent.
        """
        until = Deadline.of(deadline, cancel)
        now = time.time() if now is None else _amount("now", now)
        counted = int(_amount("input_tokens", input_tokens or 0))
        self.made_room = None
        if not self._log.items:
            return Edits()
        request = _Request(overhead, surface, now, counted, refreshed, last_edits)
        while (view := self._next_view(request, until)) is None:
            request = request._replace(last_edits=None)  # another process came first
        self._state.view = view
        return edits_for(surface, view) if surface else view.edits()

    def on_demand(self, surface: Surface | None = None, overhead: int = 0) -> OnDemand:
        """The edits that a host can ask for outside a plan, such as those of a compaction."""
        return OnDemand(self._state, surface or Surface(), overhead)

    def unplanned(self, items: Sequence[Item], last: Edits | None) -> Edits:
        """The edits for a request that cannot wait for `plan`. They are noted as sent.

        These are the `last` edits, if its items only extend that request's. Otherwise the history
        goes as it is, less any reasoning that was signed over our edits.
        """
        edits = last or without_reasoning(
            items if self.tariff.binds else (), self._settings.language
        )
        self.sent_unplanned(edits)
        return edits

    def sent_unplanned(self, edits: Edits) -> None:
        """Take note that a request went out with these edits, without a call of `plan`."""
        self._binding.sent_unplanned(edits.fingerprint)

    def select(
        self, *, deadline: float | Deadline | None = None, cancel: threading.Event | None = None
    ) -> Selection:
        """The baseline, and the screener's picks for the latest user input."""
        until = Deadline.of(deadline, cancel)
        self._state.catch_up(until)
        screened = self._screener.latest_input(self._log, until)
        picked = self._log.present(item.identity for item in screened.items)
        return Selection(baseline(self._log, self._settings), picked, screened.fallback)

    def release(
        self,
        ids: release.Ids = (),
        *,
        longest: int | None = None,
        deadline: float | Deadline | None = None,
        cancel: threading.Event | None = None,
    ) -> str:
        """The reply to context_release. With no `ids`, that is the catalogue.

        It adds no more items once it has `longest` bytes.
        """
        until = Deadline.of(deadline, cancel).at_most(STORE_TIMEOUT)
        if not self._journal.loaded:  # no request has been planned, so the numbers are not known
            self._state.catch_up(until)
        view, archive = self._state.view, self._archive
        digested = view.digested if view else ()
        held = release.Holdings(
            scope=self._store.scope,
            absent=view.absent if view else (),
            earlier=archive.earlier_numbers(self._log),
            highest_erased=self._store.highest_erased,
            store_cut=lambda item, room: archive.store_cut(item, room, until),
            is_masked=lambda item: item.identity not in digested and archive.masks(item),
            copies=lambda numbers, chars: self._store.copies(numbers, chars, until),
        )
        return release.reply(ids, self._log, held, self._settings, longest)

    def _next_view(self, request: _Request, deadline: Deadline) -> View | None:
        """Decide on the request, and put that on record. None if it has to be decided again."""
        if not self._state.seems_alone():
            self._state.catch_up(deadline)
        view = self._state.current_view(request.surface, deadline)
        minimal = self._minimal_decision(view, request)
        room = self._room(request.overhead, request.counted_tokens)
        if not self._journal.loaded:
            decision = replace(minimal, starts_over=view.bound and not view.last)
        elif not self._settings.enabled:
            decision = minimal
        elif self._settings.mode == "auto":
            decision = auto_mode.decide(minimal, view)
        else:
            decision = self._decide_release(minimal, view, room, request.surface, deadline)
        changes = decision.numbers or decision.folded or decision.digested or decision.unsigned
        sent = self._journal.sent_for_branch.get(decision.branch)
        differs = sent is not None and sent.fingerprint != view.fingerprint
        if not (view.grew or changes or differs or any(self._archive.due(view))):  # a retry
            return view
        makes_room, ledger = release_mode.nears_budget(view, room), self._state.ledger
        if decision.folded and makes_room and ledger.host.compacts:
            decision = replace(decision, compacts=True)
        shown = view.after(decision)
        prompt = max(
            request.overhead, unseen_bytes(view, view.log.latest_step, request.counted_tokens)
        )
        account = ledger.account(shown, [(len(view.sizes), request.time)], prompt)
        saving = self._state.save(decision, shown, request.overhead, deadline, account)
        if saving is Saving.OVERTAKEN:
            return None
        if saving is Saving.FAILED:
            decision = _safe_to_lose(decision, minimal, view.bound)
            shown = view.after(decision)
            self._journal.save_later(with_outcome(decision, shown, request.overhead))
        if decision.folded and makes_room:
            self.made_room = (view.tokens(room.unseen), shown.tokens(room.unseen))
        return shown

    def _minimal_decision(self, view: View, request: _Request) -> Decision:
        """The least that this history needs: a valid request, with nothing new folded or added."""
        broken = self._binding.check(view, request.last_edits)
        unsigned, last = broken is not None, self._log.items[-1]
        # A turn needs its reasoning. What the host has voided stays, as it would without us. To
        # leave out what we have voided, we start a new turn.
        keeps_turn = broken is Break.BY_HOST and not self._log.at_input
        opens_turn = broken is Break.BY_US and last.kind == "tool"
        return replace(
            self._state.blank_decision(self._settings.mode, request.time),
            refreshed=request.refreshed,
            awaiting_digest=tuple(item.identity for item in self._digests.due(view, unsigned)),
            unsigned=unsigned,
            keeps_turn=keeps_turn,
            note=Note(opens_turn=True) if opens_turn else None,
        )

    def _decide_release(
        self,
        decision: Decision,
        view: View,
        room: Room,
        surface: Surface | None,
        deadline: Deadline,
    ) -> Decision:
        """Take a decision through the steps of release mode, and fetch what each step needs."""
        references = surface is None or surface.abridged is not None
        made = self._digests.fetch(release_mode.digests_to_make(decision, view), deadline)
        decision = release_mode.with_digests(decision, view, made, self._digests.whole)
        if deadline.cancelled or deadline.left <= 0:  # no more could be put on record
            return decision
        view = view.after(Change(digested=made)) if made else view
        if references and (abridged := abridgements(view, view.unseen, decision.awaiting_digest)):
            decision = replace(decision, abridged=abridged)
            view = view.after(Change(abridged=abridged))
        if not release_mode.may_fold(decision, view, room):
            return decision
        screened = Screened()
        if self._screener.enabled and release_mode.needs_screening(decision, view, room):
            screened = self._screener.latest_input(self._log, deadline)
        decision = release_mode.with_folds(decision, view, room, screened)
        return replace(decision, note=decision.note and self._archived(decision.note, deadline))

    def _archived(self, note: Note, deadline: Deadline) -> Note:
        """The note, after its long items were stored so that it need quote only a part of each."""
        cap, until = self._settings.max_section_bytes, deadline.at_most(STORE_TIMEOUT)
        long = (item for item in self._log.present(note.released) if size(quoting.body(item)) > cap)
        stored = (item for item in long if self._archive.store_cut(item, cap, until))
        return replace(note, stored=tuple(item.identity for item in stored))

    def _room(self, overhead: int, counted_tokens: int) -> Room:
        """The budget in bytes. The tokens were counted in the request before the latest step."""
        if not (budget := self._settings.context_budget):
            return Room(None, overhead)
        step = self._log.latest_step
        answered = self._journal.by_branch.get(self._log.branches[step - 1]) if step else None
        room = room_for(budget, answered[-1].size if answered else 0, counted_tokens)
        return Room(room.total, room.unseen + overhead)


def _safe_to_lose(decision: Decision, minimal: Decision, bound: bool) -> Decision:
    """What can stand of a decision that is not on record, and so unknown after a restart.

    It has met no budget, so a retry may fold.
    """
    if bound:
        decision = replace(minimal, picked=decision.picked, starts_over=decision.starts_over)
    return replace(
        decision,
        folded=(),
        names={},
        failed=(),
        running={},
        abridged={},
        budget=None,
        compacts=False,
    )


def _amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e15:
        raise BadInput(f"{name} must be a number of at least 0, not {value!r}")
    return value
