"""Edits that a host asks for at a moment of its own: a compaction, an input, or a new result.

`Keeper.on_demand` gives one for the history as it is. A host that writes these edits into its own
log reports them in its `Surface` from then on.
"""

import time
from collections.abc import Callable

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.text.size import BYTES_PER_TOKEN
from ctxkeep.common.wire.ledger import Account
from ctxkeep.conversation import release_mode
from ctxkeep.conversation.decisions import Change, Decision
from ctxkeep.conversation.edits import Compaction, Edits
from ctxkeep.conversation.ledger import unseen_bytes
from ctxkeep.conversation.policy.budget import Room
from ctxkeep.conversation.policy.references import abridgements
from ctxkeep.conversation.state import ConversationState
from ctxkeep.conversation.store import Saving
from ctxkeep.conversation.surface import References, Surface, edits_for, references_of
from ctxkeep.conversation.view import View

Seconds = float | Deadline | None


class OnDemand:
    """`surface` is what the host's request holds now, and `overhead` its bytes of no item."""

    def __init__(self, state: ConversationState, surface: Surface, overhead: int) -> None:
        self._state, self._surface, self._overhead = state, surface, overhead

    def compact(self, limit: int, *, lasting: bool = True, deadline: Seconds = None) -> Compaction:
        """Fold now, in the place of the summary that the host makes at `limit` tokens.

        Later plans keep these edits. If they are not `lasting`, they count only once the host's
        surface has them. After a refusal, nothing has changed.
        """
        room, until = Room(limit * BYTES_PER_TOKEN, self._overhead), Deadline.of(deadline, None)
        self._state.catch_up(until)  # for the folds of earlier plans
        return self._fold(
            lambda blank, view: release_mode.with_compaction(blank, view, room), lasting, until
        )

    def fold_at_input(self, cached_at: float | None, *, deadline: Seconds = None) -> Compaction:
        """Fold if the history ends with an input, and that is worth the model's reasoning.

        `cached_at` is the time of the last request that the provider cached. The edits count only
        once the host's surface has them.
        """
        room = Room(None, self._overhead)

        def decide(blank: Decision, view: View) -> Decision | None:
            is_cached = cached_at is not None and time.time() - cached_at <= view.tariff.lifetime
            return release_mode.with_input_folds(blank, view, room, is_cached)

        return self._fold(decide, False, Deadline.of(deadline, None))

    def refer(self) -> tuple[str, References] | None:
        """The history's last result with references for the lines that the request shows already.

        The second value is for the host's surface. None if there is nothing to leave out.
        """
        state = self._state
        if not state.shortens:
            return None
        view = state.current_view(self._surface, Deadline.after(None))
        for identity, how in abridgements(view, state.log.items[-1:]).items():
            new = view.after(Change(abridged={identity: how})).replaced[identity, "result"]
            return new.text, references_of(how, state.log)
        return None

    def in_force(self, *, deadline: Seconds = None) -> Edits:
        """The edits for the host's request as it is now, with nothing new decided."""
        view = self._state.current_view(self._surface, Deadline.of(deadline, None))
        return edits_for(self._surface, view)

    def store_absent(self, *, deadline: Seconds = None) -> bool:
        """Store what the request lacks, as a plan would. Says whether all of that is stored."""
        return self._store(lambda _: None, Deadline.of(deadline, None))

    def record_requests(
        self, since: float, counted_tokens: int, *, deadline: Seconds = None
    ) -> None:
        """Put this turn's requests on record, for a host that makes them with no plan.

        They are taken to be evenly spread from `since` until now. The provider has counted so many
        tokens in the last of them.
        """
        log, ledger, now = self._state.log, self._state.ledger, time.time()

        def account(view: View) -> Account | None:
            first = max(ledger.length, log.turn_start(len(log.items))) + 1
            ends = [n for n in range(first, len(log.items)) if log.steps[n] > log.steps[n - 1]]
            times = (since + (now - since) * n / max(1, len(ends) - 1) for n in range(len(ends)))
            prompt = max(self._overhead, unseen_bytes(view, log.latest_step, counted_tokens))
            return ledger.account(view, list(zip(ends, times, strict=True)), prompt)

        self._store(account, Deadline.of(deadline, None))

    def _store(self, account_of: Callable[[View], Account | None], until: Deadline) -> bool:
        state, saving = self._state, Saving.OVERTAKEN
        while state.log.items and saving is Saving.OVERTAKEN and state.settings.enabled:
            state.catch_up(until)
            view = state.current_view(self._surface, until)
            blank, account = state.blank_decision("", time.time()), account_of(view)
            if not (blank.numbers or account or any(state.archive.due(view))):
                return state.journal.current
            saving = state.save(blank, view, self._overhead, until, account)
        return state.settings.enabled and saving is not Saving.FAILED

    def _fold(
        self, decide: Callable[[Decision, View], Decision | None], lasting: bool, until: Deadline
    ) -> Compaction:
        """Make the folds that `decide` chooses, and store their items first."""
        state, mode = self._state, self._state.settings.mode
        if not state.log.items or not state.shortens:
            return Compaction("not allowed")
        has_asked = False  # the store; with nothing to fold, that is not needed
        while True:
            view = state.current_view(self._surface, until)
            if view.bound and not view.can_unsign:
                return Compaction("not allowed")
            if not (
                decision := decide(state.blank_decision(mode if lasting else "", time.time()), view)
            ):
                return Compaction("too little")
            if state.journal.current or has_asked:
                shown = view.after(decision)
                saving = state.save(decision, shown, self._overhead, until)
                if saving is not Saving.OVERTAKEN:
                    break
            state.catch_up(until)
            has_asked = True
        if saving is Saving.FAILED:
            return Compaction("not stored")
        state.view = shown if lasting else view
        tokens = view.tokens(self._overhead), shown.tokens(self._overhead)
        return Compaction(None, edits_for(self._surface, shown), tokens)
