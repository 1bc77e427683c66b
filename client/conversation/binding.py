"""Tells whether signed reasoning still holds.

A provider signs reasoning together with all that came before it. So the blocks in a history hold
only while our edits are those of the request that they answered.
"""

from ctxkeep.conversation.journal import Journal, Sent
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.view import View


class Binding:
    """Compares a view's edits with those of the last request."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._planned: int | None = None  # the branch of this process's last request
        self._unplanned: set[int] = set()

    def sent_unplanned(self, fingerprint: int) -> None:
        """Take note of a request that went out with these edits, and with no decision."""
        self._unplanned.add(fingerprint)

    def is_broken(self, view: View) -> bool:
        """Whether the next request cannot be shown to extend the last. Ask once for each."""
        unplanned, self._unplanned = self._unplanned, set()
        planned = self._planned
        self._planned = view.log.branches[-1] if self._journal.loaded else None
        if not view.holds_signatures:
            return False
        if unplanned - {view.fingerprint} or not (self._journal.loaded or view.last):
            return True
        return self._last_fingerprint(view.log, planned) != view.fingerprint

    def _last_fingerprint(self, log: Log, planned: int | None) -> int | None:
        """The fingerprint of this history's last request. None if that cannot be known."""
        position, answered = self._answered(log)
        # Requests that left no record may have held anything, unless this process saw none made.
        unrecorded = position >= 0 and log.steps[position] + 1 < log.steps[-1]
        for branch in reversed(log.branches[log.latest_step :]):
            if unanswered := self._journal.sent_for_branch.get(branch):
                return unanswered.fingerprint if unanswered.order > answered.order else None
        return None if unrecorded and log.branches[position] != planned else answered.fingerprint

    def _answered(self, log: Log) -> tuple[int, Sent]:
        """The last request on record before the latest step, and the position of its last item.

        If the host has since changed what came before, it is found by that item alone.
        """
        journal, elsewhere = self._journal, []
        found = -1, Sent(-1, 0)
        for position in reversed(range(log.latest_step)):
            if on_branch := journal.sent_for_branch.get(log.branches[position]):
                found = position, on_branch
                break
            if by_item := journal.sent_for_anchor.get(log.items[position].identity):
                elsewhere.append((position, by_item))
        return max([found, *elsewhere], key=lambda candidate: candidate[1].order)
