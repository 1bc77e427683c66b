"""The core of a conversation, for any host. It takes items, and says what to replace and to add.

An adapter keeps one Keeper for each session, from `Client.keeper(id, foldable=...)`. Before every
model request it brings the items up to date, and applies the edits to the untouched history:

    keeper.update(new_items, keep=count_of_items_that_are_unchanged)
    edits = keeper.plan()
    for new in edits.replacements: ...  # send new.text in place of new.part of new.item
    for note in edits.notes: ...        # add note.text beside note.anchor

The edits are all that is in force, not only what is new. A note that they lack was folded.

Items are the whole history in order, with their original text, and without system prompts, the
host's own notices or our notes. `key` is the host's name for an item. It must be the same in every
process, so for an input that the host has not logged yet, use its message id. Items that only ever
grow in number are numbered 1, 2, 3 in every process and every fork.

A host that keeps our changes in its own log passes `surface`, what its request holds now, and skips
the edits that it already has. Then a fork needs only a new id, and items that compaction removed
can still be released. Keep those items in the list.

`deadline` is in seconds, and `cancel` is an event. No call raises for a broken cluster. One thread
at a time may use a Keeper, except for `release`, which parallel tool calls may share.
"""

import threading
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, get_args

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.settings import Settings
from ctxkeep.conversation import auto_mode
from ctxkeep.conversation.decisions import Decision
from ctxkeep.conversation.edits import Edits, Surface
from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.journal import Journal
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.policy.baseline import baseline
from ctxkeep.conversation.release_mode import ReleaseMode
from ctxkeep.conversation.render import release
from ctxkeep.conversation.screener import Screener
from ctxkeep.conversation.screening import Screening
from ctxkeep.conversation.store import ConversationStore
from ctxkeep.conversation.view import View


class Selection(NamedTuple):
    """The earlier items that a user's input needs, best first."""

    baseline: list[Item]
    screened: list[Item]
    fallback: str | None  # why the screener was not used


class Keeper:
    """Decides what each request of one conversation holds.

    `foldable` lists the parts that the host can replace; None means all. With `digests`, long
    results are replaced by their digests on arrival.
    """

    def __init__(
        self,
        store: ConversationStore,
        screener: Screener,
        settings: Settings,
        foldable: Collection[Part] | None,
        digests: bool,
    ) -> None:
        self._store, self._settings = store, settings
        self._foldable = get_args(Part) if foldable is None else foldable
        self._log = Log()
        self._journal = Journal(store, settings.mode)
        self._screening = Screening(screener, settings)
        self._release_mode = ReleaseMode(store, self._screening, settings, digests)
        self._recorded = 0  # the journal has the numbers of this many items
        self._view: View | None = None

    @property
    def items(self) -> Sequence[Item]:
        """The history, with each item's number."""
        return self._log.items

    def update(self, items: Iterable[Item], keep: int = 0) -> None:
        """Make the history the first `keep` items that it had, and then `items`."""
        if keep < len(self._log.items):
            self._view, self._recorded = None, min(self._recorded, keep)
            self._log.cut(keep)
        self._log.extend(list(items))

    def plan(
        self,
        *,
        overhead: int = 0,
        surface: Surface | None = None,
        deadline: float | Deadline | None = None,
        cancel: threading.Event | None = None,
    ) -> Edits:
        """The edits for the next request. `overhead` is its bytes that belong to no item."""
        until = Deadline.of(deadline, cancel)
        if not self._log.items or not self._load(until):
            return Edits()
        view = self._current_view()
        if surface:
            view.observe(surface)
        if decision := self._decide(view, overhead, until):
            view.apply(self._journal.record(decision, until))
        return view.edits()

    def select(
        self, *, deadline: float | Deadline | None = None, cancel: threading.Event | None = None
    ) -> Selection:
        """The baseline, and the screener's picks for the latest user input."""
        until = Deadline.of(deadline, cancel)
        self._load(until)
        screened = self._screening.latest_input(self._log, until)
        picked = self._log.present(item.identity for item in screened.items)
        return Selection(baseline(self._log, self._settings), picked, screened.fallback)

    def release(
        self,
        ids: release.Ids,
        *,
        deadline: float | Deadline | None = None,
        cancel: threading.Event | None = None,
    ) -> str:
        """The reply to context_release."""
        absent = self._view.absent if self._view else ()
        archive = self._store.archiver(Deadline.of(deadline, cancel))
        return release.reply(ids, self._log, absent, self._settings, self._store.scope, archive)

    def _load(self, deadline: Deadline) -> bool:
        """Take over the decisions and numbers of earlier processes, unless that was done."""
        if not self._journal.loaded and self._journal.load(deadline):
            if self._journal.numbers:
                self._log.adopt(self._journal.numbers)
            self._view = None
        return self._journal.loaded

    def _current_view(self) -> View:
        """The view, with the items that it lacked and the decisions on record for them."""
        decisions = self._journal.by_branch
        if self._view is None:
            self._view = View(self._log, self._settings, self._foldable, self._store.scope)
            self._view.cache_unknown = not decisions
        known = len(self._view.sizes)
        self._view.follow()
        for branch in self._log.branches[known:]:
            for decision in decisions.get(branch, ()):
                self._view.apply(decision)
        return self._view

    def _decide(self, view: View, overhead: int, deadline: Deadline) -> Decision | None:
        """The decision for this history. None if it has one, so that a retry is the same."""
        log, settings = self._log, self._settings
        blank = Decision(
            anchor=log.items[-1].identity,
            branch=log.branches[-1],
            mode=settings.mode,
            budget=settings.context_budget,
            numbers=self._new_numbers(),
        )
        if settings.mode == "auto":
            decision = auto_mode.decide(blank, view, settings)
        else:
            decision = self._release_mode.decide(blank, view, overhead, deadline)
        return decision if view.grew or decision.numbers or decision.folded else None

    def _new_numbers(self) -> dict[int, int]:
        new, self._recorded = self._log.items[self._recorded :], len(self._log.items)
        known = self._journal.numbers
        return {i.identity: i.number for i in new if known.get(i.identity) != i.number}
