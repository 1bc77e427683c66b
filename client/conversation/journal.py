"""A conversation's decisions: those that the store had, and those made since."""

import itertools
from collections.abc import Collection
from typing import NamedTuple

from ctxkeep.common.deadline import Deadline
from ctxkeep.conversation.decisions import Decision
from ctxkeep.conversation.store import ConversationStore


class Sent(NamedTuple):
    """What is known of a request that was planned."""

    order: int  # later requests have higher numbers
    fingerprint: int | None  # of its edits


class Journal:
    """Finds decisions by the history that they were made for, and saves new ones.

    Item numbers count from every decision; folds and notes only from those of this `mode`.
    """

    def __init__(self, store: ConversationStore, mode: str) -> None:
        self.loaded = False
        self.by_branch: dict[int, list[Decision]] = {}
        self.sent_for_branch: dict[int, Sent] = {}  # the latest, in any mode
        self.sent_for_anchor: dict[int, Sent] = {}  # and on any branch
        self.numbers: dict[int, int] = {}  # by identity
        self._store, self._mode = store, mode
        self._unsaved: list[Decision] = []
        self._order = itertools.count()

    def load(self, unanswered: Collection[int], deadline: Deadline) -> bool:
        """Read what earlier processes decided. Returns whether the store answered.

        What was decided meanwhile stands, but for the `unanswered` branches: no model acted on it.
        """
        if (decisions := self._store.load(deadline)) is not None:
            self._unsaved = [made for made in self._unsaved if made.branch not in unanswered]
            for found in self.by_branch, self.sent_for_branch, self.sent_for_anchor:
                found.clear()
            for decision in (*decisions, *self._unsaved):
                self._remember(decision)
            self.loaded = True
        return self.loaded

    def save(self, decision: Decision, deadline: Deadline) -> bool:
        """Put a decision on record, after any that wait. Returns whether that worked."""
        if not self.loaded or not self._store.append([*self._unsaved, decision], deadline):
            return False
        self._unsaved.clear()
        self._remember(decision)
        return True

    def save_later(self, decision: Decision) -> None:
        """Keep a decision until the store works again."""
        self._unsaved.append(decision)
        self._remember(decision)

    def _remember(self, decision: Decision) -> None:
        self.numbers.update(decision.numbers)
        sent = Sent(next(self._order), decision.fingerprint)
        self.sent_for_branch[decision.branch] = self.sent_for_anchor[decision.anchor] = sent
        if decision.mode == self._mode:
            made = self.by_branch.setdefault(decision.branch, [])
            # A save that timed out can have reached the store, without having been acted on.
            if decision.serial:
                made[:] = [other for other in made if other.serial != decision.serial]
            made.append(decision)
