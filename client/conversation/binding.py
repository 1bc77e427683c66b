"""Tells whether signed reasoning still holds.

A provider signs reasoning together with all that came before it. So the blocks in a history hold
only while our edits are those of the request that they answered.
"""

from collections.abc import Sequence
from enum import Enum, auto

from ctxkeep.conversation.edits import AddedNote, Edits, Replacement
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.journal import Journal, Sent
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.policy.folding import EXPIRED_SHARE, USUAL_PROMPT
from ctxkeep.conversation.policy.repeats import LEAST_HIDDEN
from ctxkeep.conversation.render import notes
from ctxkeep.conversation.view import View

_UNKNOWN_EDITS = -1  # a fingerprint that no view has


class Break(Enum):
    """Why the next request does not extend the last."""

    BY_HOST = auto()  # it has changed the history, which voids the reasoning with or without us
    BY_US = auto()  # our edits differ, or are not known


class Binding:
    """Compares a view's edits with those of the last request."""

    def __init__(self, journal: Journal, maybe_edited: bool) -> None:
        self._journal, self._maybe_edited = journal, maybe_edited
        self._planned: int | None = None  # the branch of this process's last request
        self._unplanned: set[int] = set()

    def sent_unplanned(self, fingerprint: int) -> None:
        """Take note of a request that went out with these edits, and with no decision."""
        self._unplanned.add(fingerprint)

    def check(self, view: View, last_edits: int | None) -> Break | None:
        """None if the next request can be shown to extend the last. Ask once for each.

        `last_edits` is the fingerprint of the last request, if the host knows it.
        """
        journal = self._journal
        unplanned, self._unplanned = self._unplanned, set()
        planned = self._planned if journal.current and not journal.shared else None
        self._planned = view.log.branches[-1] if journal.loaded else None
        if not view.holds_signatures:
            return None
        if last_edits is not None:
            return None if last_edits == view.fingerprint else Break.BY_US
        if unplanned - {view.fingerprint} or not (journal.loaded or view.last):
            return Break.BY_US
        position, answered, on_branch = self._answered(view.log)
        if position < 0 and (self._maybe_edited or journal.was_erased) and _invites_edits(view):
            answered = Sent(answered.order, None)
        if self._last_fingerprint(view.log, planned, position, answered) == view.fingerprint:
            return None
        return Break.BY_HOST if journal.current and not on_branch else Break.BY_US

    def _last_fingerprint(
        self, log: Log, planned: int | None, position: int, answered: Sent
    ) -> int | None:
        """The fingerprint of this history's last request. None if that cannot be known."""
        # Requests that left no record may have held anything, unless this process would have
        # been the one to make them.
        unrecorded = position >= 0 and log.steps[position] + 1 < log.steps[-1]
        for branch in reversed(log.branches[log.latest_step :]):
            if unanswered := self._journal.sent_for_branch.get(branch):
                return unanswered.fingerprint if unanswered.order > answered.order else None
        return None if unrecorded and log.branches[position] != planned else answered.fingerprint

    def _answered(self, log: Log) -> tuple[int, Sent, bool]:
        """The last request on record before the latest step, and the position of its last item.

        If the host has since changed what came before, it is found by that item alone. The third
        value is then False.
        """
        journal, elsewhere = self._journal, []
        found = -1, Sent(-1, 0), True
        for position in reversed(range(log.latest_step)):
            if on_branch := journal.sent_for_branch.get(log.branches[position]):
                found = position, on_branch, True
                break
            if by_item := journal.sent_for_anchor.get(log.items[position].identity):
                elsewhere.append((position, by_item, False))
        return max([found, *elsewhere], key=lambda candidate: candidate[1].order)


def _invites_edits(view: View) -> bool:
    """Whether a request for the history before the latest step could have had any edit."""
    earlier, settings = view.log.items[: view.log.latest_step], view.settings
    return (
        settings.mode == "auto"
        or settings.context_budget is not None
        or sum(item.whole_size for item in earlier) >= EXPIRED_SHARE * USUAL_PROMPT
        or any(item.kind == "tool" and len(item.text) >= LEAST_HIDDEN for item in earlier)
    )


def without_reasoning(items: Sequence[Item], language: str) -> Edits:
    """The edits that leave out all signed reasoning, and in mid-turn start a new turn."""
    steps = {item.step: item for item in items if item.signed}
    if not steps:
        return Edits()
    left_out = tuple(Replacement(item, "signature", "", True) for item in steps.values())
    note = AddedNote(items[-1], notes.wrapped([notes.GO_ON(language)], language), opens_turn=True)
    return Edits(left_out, (note,) if items[-1].kind == "tool" else (), _UNKNOWN_EDITS)
