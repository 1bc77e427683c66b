"""Tells whether signed reasoning still holds.

A provider signs reasoning together with all that came before it. So the blocks in a history hold
only while our edits are those of the request that they answered.
"""

from ctxkeep.conversation.journal import Journal
from ctxkeep.conversation.view import View


class Binding:
    """Compares a view's edits with those of the last request."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._following = False  # this process has planned a request with the journal at hand
        self._unplanned: set[int] = set()

    def sent_unplanned(self, fingerprint: int) -> None:
        """Take note of a request that went out with these edits, and with no decision."""
        self._unplanned.add(fingerprint)

    def is_broken(self, view: View) -> bool:
        """Whether the next request cannot be shown to extend the last. Ask once for each."""
        unplanned, self._unplanned = self._unplanned, set()
        following, self._following = self._following, self._journal.loaded
        if not view.holds_signatures:
            return False
        if unplanned - {view.fingerprint}:
            return True
        if not self._journal.loaded and not view.last:
            return True
        log, answered = view.log, view.log.latest_step
        if view.last and view.decided > answered:
            return view.last.fingerprint != view.fingerprint
        for position in reversed(range(answered)):
            on_branch = view.last if position + 1 == view.decided else None
            if last := on_branch or self._journal.by_anchor.get(log.items[position].identity):
                # Requests that another process made and could not record may have held anything.
                unrecorded = not following and log.steps[position] + 1 < log.steps[-1]
                return unrecorded or last.fingerprint != view.fingerprint
        return False
