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
extends the one before. If one cannot, the part "signature" tells the adapter to leave that
reasoning out; a host that cannot do so omits "signature" from `foldable`, and gets no folds.

Items are the whole history in order, with their original text, and without system prompts, the
host's own notices or our notes. `key` is the host's name for an item. It must be the same in every
process, so for an input that the host has not logged yet, use its message id. Items that only ever
grow in number are numbered 1, 2, 3 in every process and every fork.

A host that keeps our changes in its own log passes `surface`, what its request holds now, and skips
the edits that it already has. Then a fork needs only a new id, and items that compaction removed
can still be released. Keep those items in the list. If it says which results have our references,
it gets references too, and a replacement with the whole text when one is to be restored.

`deadline` is in seconds, and `cancel` is an event. No call raises for a broken cluster. One thread
at a time may use a Keeper, except for `release` and `sent_unplanned`.
"""

import secrets
import threading
import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, get_args

from msgspec.structs import replace

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput
from ctxkeep.common.settings import Settings
from ctxkeep.conversation import auto_mode
from ctxkeep.conversation.binding import Binding
from ctxkeep.conversation.decisions import Decision
from ctxkeep.conversation.digests import Digests
from ctxkeep.conversation.edits import Edits, Surface
from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.journal import Journal
from ctxkeep.conversation.log import Log, same_items
from ctxkeep.conversation.policy.baseline import baseline
from ctxkeep.conversation.policy.budget import room_for
from ctxkeep.conversation.release_mode import Occasion, ReleaseMode
from ctxkeep.conversation.render import release
from ctxkeep.conversation.screener import Screener
from ctxkeep.conversation.screening import Screening
from ctxkeep.conversation.store import ConversationStore
from ctxkeep.conversation.tariffs import tariff_of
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
        self.tariff = tariff_of(settings)
        self._store, self._settings = store, settings
        self._foldable = get_args(Part) if foldable is None else foldable
        self._log = Log()
        self._journal = Journal(store, settings.mode)
        self._screening = Screening(screener, settings)
        self._binding = Binding(self._journal)
        self._digests = Digests(store, settings, digests and settings.mode == "release")
        self._release_mode = ReleaseMode(store, self._screening, self._digests, settings)
        self._recorded = 0  # the journal has the numbers of this many items
        self._view: View | None = None

    @property
    def items(self) -> Sequence[Item]:
        """The history, with each item's number."""
        return self._log.items

    def update(self, items: Iterable[Item], keep: int = 0) -> None:
        """Make the history the first `keep` items that it had, and then `items`."""
        items = list(items)
        same = same_items(self._log.items[keep:], items)
        if (keep := keep + same) < len(self._log.items):
            self._view, self._recorded = None, min(self._recorded, keep)
            self._log.cut(keep)
        self._log.extend(items[same:])

    def plan(
        self,
        *,
        overhead: int = 0,
        surface: Surface | None = None,
        now: float | None = None,
        input_tokens: int | None = None,
        deadline: float | Deadline | None = None,
        cancel: threading.Event | None = None,
    ) -> Edits:
        """The edits for the next request.

        `overhead` is its bytes that belong to no item, and `now` its time in seconds.
        `input_tokens` is the provider's count, cached tokens included, for the request that the
        latest assistant message answered.
        """
        until = Deadline.of(deadline, cancel)
        now = time.time() if now is None else _amount("now", now)
        counted = int(_amount("input_tokens", input_tokens or 0))
        if not self._log.items:
            return Edits()
        self._load(until)
        view = self._current_view(surface)
        self._digests.recall(view, until)
        blank = self._blank(view, now)
        if not self._journal.loaded:
            decision = replace(blank, afresh=view.bound and not view.last)
        elif self._settings.mode == "auto":
            decision = auto_mode.decide(blank, view, self._settings)
        else:
            references = surface is None or surface.abridged is not None
            occasion = self._occasion(overhead, counted, references)
            decision = self._release_mode.decide(blank, view, occasion, until)
        changes = decision.numbers or decision.folded or decision.digested or decision.unsigned
        if not view.grew and not changes:  # a retry is the same request
            return view.edits(surface)

        decision = _applied(decision, view, overhead)
        if not self._journal.save(decision, until):
            harmless = _harmless(decision, blank, view.bound)
            if harmless != replace(decision, budget=None):
                self._view = None
                view = self._current_view(surface)
            self._journal.save_later(_applied(harmless, view, overhead))
        return view.edits(surface)

    def sent_unplanned(self, edits: Edits) -> None:
        """Take note that a request went out with these edits, without a call of `plan`."""
        self._binding.sent_unplanned(edits.fingerprint)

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
        ids: release.Ids = (),
        *,
        deadline: float | Deadline | None = None,
        cancel: threading.Event | None = None,
    ) -> str:
        """The reply to context_release. With no `ids`, that is the catalogue."""
        absent = self._view.absent if self._view else ()
        archive = self._store.archiver(Deadline.of(deadline, cancel))
        return release.reply(ids, self._log, absent, self._settings, self._store.scope, archive)

    def _load(self, deadline: Deadline) -> None:
        """Take over the decisions and numbers of earlier processes, unless that was done."""
        log, journal = self._log, self._journal
        if not journal.loaded and journal.load(log.branches[log.latest_step :], deadline):
            if journal.numbers:
                log.adopt(journal.numbers)
            self._view = None

    def _current_view(self, surface: Surface | None) -> View:
        """The view, with the items that it lacked and the decisions on record for them."""
        view = self._view or View(
            self._log, self._settings, self._foldable, self._store.scope, self._digests.texts
        )
        known = len(view.sizes)
        view.follow()
        for branch in self._log.branches[known:]:
            for decision in self._journal.by_branch.get(branch, ()):
                view.apply(decision)
        if surface:
            view.observe(surface)
        self._view = view
        return view

    def _blank(self, view: View, now: float) -> Decision:
        """The least that this history needs: a valid request, with nothing new folded or added."""
        unsigned = self._binding.is_broken(view)
        return Decision(
            anchor=self._log.items[-1].identity,
            branch=self._log.branches[-1],
            mode=self._settings.mode,
            budget=self._settings.context_budget,
            numbers=self._new_numbers() if self._journal.loaded else {},
            serial=secrets.randbits(31) + 1,
            time=now,
            language=self._settings.language,
            owed=tuple(item.identity for item in self._digests.due(view, unsigned)),
            unsigned=unsigned,
        )

    def _occasion(self, overhead: int, counted_tokens: int, references: bool) -> Occasion:
        """The tokens were counted in the request before the latest step."""
        if not (budget := self._settings.context_budget):
            return Occasion(overhead, None, references)
        step = self._log.latest_step
        answered = self._journal.by_branch.get(self._log.branches[step - 1]) if step else None
        room = room_for(budget, answered[-1].size if answered else 0, counted_tokens)
        return Occasion(overhead + room.unseen, room.total, references)

    def _new_numbers(self) -> dict[int, int]:
        new, self._recorded = self._log.items[self._recorded :], len(self._log.items)
        known = self._journal.numbers
        return {i.identity: i.number for i in new if known.get(i.identity) != i.number}


def _applied(decision: Decision, view: View, overhead: int) -> Decision:
    """Apply a decision, and return it with the fingerprint and size of the request that it gave."""
    view.apply(decision)
    view.last = replace(decision, fingerprint=view.fingerprint, size=view.total + overhead)
    return view.last


def _harmless(decision: Decision, blank: Decision, bound: bool) -> Decision:
    """What can stand of a decision that a restarted host would not know of.

    It has met no budget, so a retry may fold.
    """
    kept = replace(decision, folded=(), names={}, abridged={}, budget=None)
    if bound:
        return replace(kept, digested=(), note=None, owed=blank.owed, unsigned=blank.unsigned)
    return kept


def _amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e15:
        raise BadInput(f"{name} must be a number of at least 0, not {value!r}")
    return value
