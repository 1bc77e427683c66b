"""A conversation's decisions: those that the store had, and those made since."""

import msgspec

from ctxkeep.common.deadline import Deadline
from ctxkeep.conversation.decisions import Decision
from ctxkeep.conversation.store import ConversationStore


class Journal:
    """Finds decisions by the history that they were made for, and saves new ones.

    Item numbers count from every decision; folds and notes only from those of this `mode`.
    """

    def __init__(self, store: ConversationStore, mode: str) -> None:
        self.loaded = False
        self.by_branch: dict[int, list[Decision]] = {}
        self.numbers: dict[int, int] = {}  # by identity
        self._store, self._mode = store, mode
        self._unsaved: list[Decision] = []

    def load(self, deadline: Deadline) -> bool:
        """Read what earlier processes decided. Returns whether the store answered."""
        if (decisions := self._store.load(deadline)) is not None:
            for decision in decisions:
                self._remember(decision)
            self.loaded = True
        return self.loaded

    def record(self, decision: Decision, deadline: Deadline) -> Decision:
        """Save a decision, and return what holds of it.

        If the store fails, its folds are left out: a restarted host would not know of them.
        """
        if self._store.append([*self._unsaved, decision], deadline):
            self._unsaved.clear()
        else:
            decision = msgspec.structs.replace(decision, folded=())
            self._unsaved.append(decision)
        self._remember(decision)
        return decision

    def _remember(self, decision: Decision) -> None:
        self.numbers.update(decision.numbers)
        if decision.mode == self._mode:
            self.by_branch.setdefault(decision.branch, []).append(decision)
