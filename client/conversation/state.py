"""What a keeper knows of its conversation: the history, the journal, and the resulting view."""

import secrets
from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.settings import Settings
from ctxkeep.common.wire.ledger import Account
from ctxkeep.conversation.archive import Archive
from ctxkeep.conversation.decisions import Change, Decision
from ctxkeep.conversation.digests import Digests
from ctxkeep.conversation.facts import Facts
from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.journal import Journal
from ctxkeep.conversation.ledger import Host, Ledger
from ctxkeep.conversation.log import Log, same_items
from ctxkeep.conversation.store import ConversationStore, Saving
from ctxkeep.conversation.surface import Surface, changes_in, undoes
from ctxkeep.conversation.view import View


class ConversationState:
    """Keeps the three in step as the host, this process and other processes change them."""

    def __init__(
        self,
        store: ConversationStore,
        settings: Settings,
        foldable: Collection[Part],
        digests: Callable[[Item], bool],
        whole_history: bool,
        host: Host,
    ) -> None:
        self.settings, self.log = settings, Log()
        self.journal = Journal(store, settings.mode)
        self.archive = Archive(store, self.journal, on_arrival=not whole_history)
        self.ledger = Ledger(host, self.journal)
        self.shortens = settings.enabled and settings.mode == "release"
        self.digests = Digests(store, lambda item: self.shortens and digests(item))
        self.view: View | None = None  # the latest; None if it has to be made anew
        self._store, self._foldable = store, foldable
        self._recorded = 0  # the journal has the numbers of this many items

    def update(self, items: Iterable[Item], keep: int = 0) -> None:
        """Make the history the first `keep` items that it had, and then `items`."""
        items = list(items)
        same = same_items(self.log.items[keep:], items)
        if (keep := keep + same) < len(self.log.items):
            self.view, self._recorded = None, min(self._recorded, keep)
            self.ledger.length = min(self.ledger.length, keep)
            self.log.cut(keep)
        self.log.extend(items[same:])

    def seems_alone(self) -> bool:
        """Whether this process just goes on with its own turn. If not, the save will be refused."""
        log, journal = self.log, self.journal
        goes_on = self.view is not None and self.view.decided == log.latest_step
        return goes_on and log.items[-1].kind != "user" and journal.current and not journal.shared

    def catch_up(self, deadline: Deadline) -> None:
        """Take over the decisions and numbers of other processes."""
        log, journal, is_first = self.log, self.journal, not self.journal.loaded
        news = journal.catch_up(log.branches[log.latest_step :], deadline)
        known = len(self.view.sizes) if self.view else 0
        spent = self._store.highest_erased
        if any(decision.numbers for decision in news) or (is_first and spent):
            same = log.adopt(journal.numbers, spent)
            self._recorded = min(self._recorded, same)
            self.view = self.view if same >= known else None
        # A view takes in the decisions for later items by itself.
        if any(made.mode and log.position.get(made.anchor, known) < known for made in news):
            self.view = None

    def current_view(self, surface: Surface | None, deadline: Deadline) -> View:
        """The view of the whole history, with all that is on record or that the host has done."""
        if self.view and undoes(surface or Surface(), self.view):
            self.view = None
        view = self.view or View(
            Facts(self.log, self.settings, self._foldable, self._store.scope, self.digests.texts)
        )
        branches, on_record = self.log.branches[len(view.sizes) :], self.journal.by_branch
        view = view.after(*(made for branch in branches for made in on_record.get(branch, ())))
        if surface:
            view = view.after(changes_in(surface, view))
        recalled = self.digests.fetch(self.digests.missing(view), deadline)
        self.view = view.after(Change(digested=recalled)) if recalled else view
        return self.view

    def blank_decision(self, mode: str, now: float) -> Decision:
        """A decision for this history that changes nothing, with the numbers of its new items."""
        return Decision(
            anchor=self.log.items[-1].identity,
            branch=self.log.branches[-1],
            mode=mode,
            budget=self.settings.context_budget,
            numbers=self._new_numbers() if self.journal.loaded else {},
            serial=secrets.randbits(31) + 1,
            time=now,
            language=self.settings.language,
        )

    def save(
        self,
        decision: Decision,
        shown: View,
        overhead: int,
        deadline: Deadline,
        account: Account | None = None,
    ) -> Saving:
        """Put a decision on record, with the items that must be stored for its view."""
        saving = self.archive.save(
            with_outcome(decision, shown, overhead), shown, account, deadline
        )
        if account and saving is Saving.DONE:
            self.ledger.saved(shown, account)
        return saving

    def _new_numbers(self) -> dict[int, int]:
        items, known = self.log.items, self.journal.numbers
        new = {
            i.identity: i.number
            for i in items[self._recorded :]
            if known.get(i.identity) != i.number
        }
        self._recorded = min(map(self.log.position.__getitem__, new), default=len(items))
        return new


def with_outcome(decision: Decision, view: View, overhead: int) -> Decision:
    """The decision, with the fingerprint and the size of the request that it gave."""
    return replace(decision, fingerprint=view.fingerprint, size=view.size + overhead)
