"""The core of a conversation, for any host. It takes items, and says what to fold and what to add.

An adapter keeps one Keeper for each session, from `Client.keeper(id, foldable=...)`. Before every
model request it brings the items up to date and carries out the plan:

    keeper.update(new_items, keep=count_of_items_that_are_unchanged)
    plan = keeper.plan(limit)
    for fold in plan.folds: ...     # send fold.text in place of fold.part of fold.item
    if plan.note: ...               # add it beside the last item, and keep it there

Items (items.py) are the whole history in order, with their original text, and without system
prompts, the host's own notices or our notes. `key` is the host's name for an item. It must be the
same in every process, so for an input that the host has not logged yet, use its message id. Items
that only ever grow in number are numbered 1, 2, 3 in every process and every fork.

A host that keeps our changes in its own log passes `surface`, what its request holds now. Then a
fork needs only a new id, a stub that failed to apply is offered again, and items that compaction
removed can still be released. Keep those items in the list.

A host that cannot wait for the screener passes `wait`. The screener goes on until `limit`, so give
that its usual length. Late picks are in the note of a later plan, and nothing is folded meanwhile.

A fold of the part "note" removes the note that was added beside `fold.item`.

`plan` and `select` do not raise for a broken cluster. One thread at a time may use a Keeper,
except for `release`, which parallel tool calls may share.
"""

import threading
from collections.abc import Collection, Iterable
from typing import NamedTuple, get_args

from msgspec.structs import replace

from ctxkeep.common.deadline import Limit
from ctxkeep.common.settings import Settings
from ctxkeep.conversation import planning
from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.journal import Decision
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.policy import folding
from ctxkeep.conversation.render import release
from ctxkeep.conversation.screener import Background, Screened, Screener
from ctxkeep.conversation.store import Store
from ctxkeep.conversation.view import View

OUR_TOOLS = ("ctx_exec", "ctx_index", "ctx_search", "ctx_read", "context_release")


class Fold(NamedTuple):
    item: Item
    part: Part
    text: str


class Plan(NamedTuple):
    folds: tuple[Fold, ...] = ()
    note: str = ""


class Surface(NamedTuple):
    """The keys of the items that the host no longer sends whole."""

    stubbed: Collection[str] = ()  # the result is a stub of ours
    dropped: Collection[str] = ()  # gone from the request


class Selection(NamedTuple):
    baseline: list[Item]
    screened: list[Item]
    fallback: str | None


class _Screening(NamedTuple):
    input: int
    work: Background[Screened]
    cancel: threading.Event


class Keeper:
    def __init__(
        self,
        store: Store,
        screener: Screener,
        settings: Settings,
        foldable: Collection[Part] | None,
        digests: bool,
    ) -> None:
        """No `foldable` means all parts. `digests` shortens long results, in `view.digests`."""
        self.log = Log()
        self._store, self._screener, self._settings = store, screener, settings
        self._foldable, self._digests = get_args(Part) if foldable is None else foldable, digests
        self._decisions: dict[int, list[Decision]] = {}  # by branch
        self._recorded: dict[int, int] = {}  # numbers by identity
        self._unsaved: list[Decision] = []
        self._loaded = False
        self._checked = 0  # the numbers of this many items are recorded
        self._view: View | None = None
        self._screening: _Screening | None = None
        self._picks_due = False

    def update(self, items: Iterable[Item], keep: int = 0) -> None:
        """The history is now the first `keep` items that it had, and then `items`."""
        if keep < len(self.log.items):
            self._view, self._checked = None, min(self._checked, keep)
            if self._screening and self.log.position.get(self._screening.input, keep) >= keep:
                self._screening.cancel.set()
                self._screening, self._picks_due = None, False
            self.log.cut(keep)
        self.log.extend(list(items))

    @property
    def view(self) -> View:
        """All that is in force, for an adapter that draws the whole request itself."""
        if self._view is None:
            self._view = View(self.log, self._settings, self._foldable, self._store.scope)
            self._view.cache_unknown = not self._decisions
        known = len(self._view.sizes)
        self._view.follow()
        for branch in self.log.branches[known:]:
            for decision in self._decisions.get(branch, ()):
                self._view.apply(decision)
        return self._view

    def plan(
        self,
        limit: Limit,
        *,
        overhead: int = 0,
        surface: Surface | None = None,
        wait: float | None = None,
    ) -> Plan:
        """What is new for this request. `overhead` is its bytes that belong to no item."""
        if not self.log.items or not self._load(limit):
            return Plan()
        view = self.view
        if surface:
            view.observe(surface.stubbed, surface.dropped)
        decision = self._decide(limit, overhead, wait)
        if decision:
            decision = self._record(decision, limit)
        folds = decision.folded if decision else ()
        if surface:
            folds = (*view.unapplied(surface.stubbed), *(f for f in folds if f[1] != "result"))
        return Plan(
            tuple(Fold(self.log[fold[0]], fold[1], view.stubs.get(fold, "")) for fold in folds),
            view.notes[decision.anchor] if decision and decision.note else "",
        )

    def select(self, limit: Limit) -> Selection:
        """The baseline, and the screener's picks for the latest user input."""
        self._load(limit)
        screened = self._screened(limit, limit) or Screened(fallback="timeout")
        baseline = planning.baseline(self.log, self._settings)
        picked = self.log.present(item.identity for item in screened.items)
        return Selection(baseline, picked, screened.fallback)

    def release(self, ids: release.Ids, limit: Limit) -> str:
        absent = self._view.absent if self._view else ()
        store = self._store
        return release.reply(
            ids, self.log, absent, self._settings, store.scope, store.archiver(limit)
        )

    def _load(self, limit: Limit) -> bool:
        if not self._loaded and (decisions := self._store.load(limit)) is not None:
            for decision in decisions:
                self._remember(decision)
            if self._recorded:
                self.log.adopt(self._recorded)
            self._loaded, self._view = True, None
        return self._loaded

    def _decide(self, limit: Limit, overhead: int, wait: float | None) -> Decision | None:
        """None if this history was decided before, so that a retry sends the same bytes."""
        log, view, settings = self.log, self.view, self._settings
        grew = view.decided < len(log.items)
        opens_turn = grew and log.items[-1].kind == "user"
        history = log.items[-1].identity, log.branches[-1]
        decision = Decision(*history, settings.mode, settings.context_budget, self._new_numbers())
        if settings.mode == "auto":
            note = planning.auto_note(log, view, settings) if opens_turn else None
            return replace(decision, note=note) if grew or decision.numbers else None

        digested = self._digest(limit)
        pressed = folding.nears(view.total + overhead, settings.context_budget)
        folds = planning.folds(log, view, settings, (), overhead)
        if not grew:
            if pressed and folds and view.budget != settings.context_budget:
                return replace(decision, folded=folds)
            return decision if decision.numbers else None

        if opens_turn:
            self._picks_due = bool(folds or view.absent) and self._screens()
        picks = self._picks(limit, wait if opens_turn else 0)
        picked = tuple(item.identity for item in picks or ())
        if picked:
            folds = planning.folds(log, view, settings, picked, overhead)
        elif picks is None and not pressed:
            folds = ()
        wanted = (planning.baseline(log, settings) if opens_turn else []) + (picks or [])
        note = planning.release_note(
            log, view, settings, wanted, folds, self._store.archiver(limit)
        )
        return replace(decision, digested=digested, folded=folds, picked=picked, note=note)

    def _new_numbers(self) -> dict[int, int]:
        new, self._checked = self.log.items[self._checked :], len(self.log.items)
        return {i.identity: i.number for i in new if self._recorded.get(i.identity) != i.number}

    def _picks(self, limit: Limit, wait: float | None) -> list[Item] | None:
        """The picks that are still to be delivered. None if the screener failed or is not done."""
        if not self._picks_due:
            return []
        screened = self._screened(limit, limit if wait is None else limit.at_most(wait))
        self._picks_due = screened is None
        if screened is None or screened.fallback:
            return None
        picks = planning.picks(screened, self.view, self._settings)
        return self.log.present(item.identity for item in picks)

    def _digest(self, limit: Limit) -> tuple[int, ...]:
        """Shorten the results that no request has held yet, and those that were sent so before."""
        if not self._digests:
            return ()
        view = self.view
        again = self.log.present(i for i in view.undigested if (i, "result") not in view.stubs)
        view.undigested.clear()
        new = [
            item
            for item in reversed(self.log.items[view.decided :])
            if item.kind == "tool"
            and not item.calls(*OUR_TOOLS)
            and not item.is_one_of(self._settings.verbatim_tools)
        ]
        for identity, text in self._store.digests(again + new, limit).items():
            view.digest(self.log[identity], text)
        return tuple(item.identity for item in new if item.identity in view.digests)

    def _screens(self) -> bool:
        return self._settings.screener_enabled and self._settings.screener_max_ids > 0

    def _screened(self, limit: Limit, patience: Limit) -> Screened | None:
        """One screening for each user input, however often it is asked for. None: not done yet."""
        if not self._screens():
            return Screened(fallback="disabled")
        if not self.log.inputs or not self.log.inputs[-1]:
            return Screened(fallback="nothing to screen")
        earlier, asked = self.log.items[: self.log.inputs[-1]], self.log.items[self.log.inputs[-1]]
        if not self._screening or self._screening.input != asked.identity:
            if self._screening:
                self._screening.cancel.set()
            own = Limit(limit.deadline, cancel := threading.Event())
            work = Background(lambda: self._screener.screen(earlier, asked.text, own))
            self._screening = _Screening(asked.identity, work, cancel)
        screened = self._screening.work.result(patience)
        if screened is None and limit.cancelled:
            self._screening.cancel.set()
            return Screened(fallback="cancelled")
        return screened

    def _record(self, decision: Decision, limit: Limit) -> Decision:
        """A fold that a restarted host would not know of is not made."""
        if self._store.append([*self._unsaved, decision], limit):
            self._unsaved.clear()
        else:
            decision = replace(decision, folded=())
            self._unsaved.append(decision)
        self._remember(decision)
        self.view.apply(decision)
        return decision

    def _remember(self, decision: Decision) -> None:
        self._recorded.update(decision.numbers)
        if decision.mode == self._settings.mode:
            self._decisions.setdefault(decision.branch, []).append(decision)
