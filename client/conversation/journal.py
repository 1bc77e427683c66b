"""A conversation's decisions: those in the store, of any process, and those that wait to be."""

import itertools
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.wire.conversation import StoredItems
from ctxkeep.conversation.decisions import Decision
from ctxkeep.conversation.store import ConversationStore, Saving


class Sent(NamedTuple):
    """What is known of a request that was planned."""

    order: int  # later requests have higher numbers
    fingerprint: int | None  # of its edits


class Journal:
    """Finds decisions by the history that they were made for, and saves new ones.

    Item numbers count from every decision; folds and notes only from those of this `mode`.
    """

    def __init__(self, store: ConversationStore, mode: str) -> None:
        self.loaded = False  # the store has answered once
        self.current = False  # and it did when it was last asked, and has refused nothing since
        self.shared = False  # another process has decided something since then
        self.by_branch: dict[int, list[Decision]] = {}
        self.sent_for_branch: dict[int, Sent] = {}  # the latest, in any mode
        self.sent_for_anchor: dict[int, Sent] = {}  # and on any branch
        self.numbers: dict[int, int] = {}  # by identity
        self.stored: set[int] = set()  # the items whose text is in the store
        self.left: set[int] = set()  # those of them that have left the requests
        self.compacted: set[int] = set()  # the anchors of folds that took a summary's place
        self._store, self._mode = store, mode
        self._saved: list[Decision] = []
        self._latest = ""  # the key of the last record that is known here
        self._unsaved: list[Decision] = []
        self._order = itertools.count()

    @property
    def was_erased(self) -> bool:
        """Whether the conversation has had records that are gone."""
        return self._store.was_erased

    def catch_up(self, unanswered: Collection[int], deadline: Deadline) -> list[Decision]:
        """Read what other processes have decided. Returns the decisions that have come or gone.

        What waits to be saved stands, but for the `unanswered` branches: no model acted on it.
        """
        found = self._store.load(self._latest, deadline)
        self.current = found is not None
        if found is None:
            return []
        (news, self._latest), first_time, self.loaded = found, not self.loaded, True
        self._saved += news
        self.shared |= bool(news) and not first_time
        if not (self._unsaved and (news or first_time)):
            for decision in news:
                self._remember(decision)
            return news
        waiting, theirs = self._unsaved, {made.branch: made.fingerprint for made in news}
        self._unsaved = [_contested(d, theirs) for d in waiting if d.branch not in unanswered]
        for known in self.by_branch, self.sent_for_branch, self.sent_for_anchor:
            known.clear()
        for decision in (*self._saved, *self._unsaved):
            self._remember(decision)
        return news + waiting

    def save(self, decision: Decision, items: StoredItems, deadline: Deadline) -> Saving:
        """Put a decision on record, after any that wait, unless another process has added one."""
        if not self.current:
            return Saving.FAILED
        made = [*self._unsaved, decision]
        saving, key = self._store.append(made, self._latest, items, deadline)
        if saving is Saving.DONE:
            self._saved += made
            self._unsaved, self._latest = [], key
            self._remember(decision)
        self.current = saving is Saving.DONE
        return saving

    def save_later(self, decision: Decision) -> None:
        """Keep a decision until the store works again. Until then, others may take its numbers."""
        decision = replace(decision, numbers={})
        self._unsaved.append(decision)
        self._remember(decision)

    def _remember(self, decision: Decision) -> None:
        self.numbers.update(decision.numbers)
        self.stored.update(decision.stored)
        self.left.update(decision.left)
        self.compacted.update([decision.anchor] * decision.compacts)
        if not decision.mode:
            return
        sent = Sent(next(self._order), decision.fingerprint)
        self.sent_for_branch[decision.branch] = self.sent_for_anchor[decision.anchor] = sent
        if decision.mode == self._mode:
            made = self.by_branch.setdefault(decision.branch, [])
            # A save that timed out can have reached the store, without having been acted on.
            if decision.serial:
                made[:] = [other for other in made if other.serial != decision.serial]
            made.append(decision)


def _contested(ours: Decision, theirs: Mapping[int, int | None]) -> Decision:
    """If another process made a different request, nobody knows which one was answered."""
    agree = theirs.get(ours.branch, ours.fingerprint) == ours.fingerprint
    return ours if agree else replace(ours, fingerprint=None)
