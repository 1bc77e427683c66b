"""Stores a conversation's items, so that no text leaves a request before it is stored.

Items go into the store in one transaction with the decision that folds them. So a fold that is on
record has its text, and one that cannot be stored is not made.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from msgspec.structs import replace

from ctxkeep.common.deadline import STORE_TIMEOUT, Deadline
from ctxkeep.common.errors import Error, NotFound
from ctxkeep.common.masking.masker import mask
from ctxkeep.common.output.upload import Destination, Label, Upload, presentable
from ctxkeep.common.text.clean import clean
from ctxkeep.common.text.decode import scrub
from ctxkeep.common.wire.conversation import ItemText, StoredItems
from ctxkeep.common.wire.ledger import Account
from ctxkeep.conversation.decisions import Decision
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.journal import Journal
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.render import copies, quoting
from ctxkeep.conversation.store import ConversationStore, Saving
from ctxkeep.conversation.tool_rules import FETCH_TOOLS, is_ours
from ctxkeep.conversation.view import View

# What one request to the store carries. A larger text goes ahead on its own.
_BATCH_CHARS, _BATCH_ITEMS = 400_000, 250


class Due(NamedTuple):
    """What the store lacks."""

    items: list[Item]  # to be stored
    left: set[int]  # the items that have newly left the requests, from the history or not


class Archive:
    """Knows which items are still to be stored, and stores them.

    With `on_arrival`, that is every item: the caller may drop any of its history without a word.
    """

    def __init__(self, store: ConversationStore, journal: Journal, on_arrival: bool) -> None:
        self._store, self._journal, self._on_arrival = store, journal, on_arrival

    def due(self, view: View) -> Due:
        """What has to be stored before the request of this view is sent."""
        log, journal = view.log, self._journal
        if not view.settings.enabled:
            return Due([], set())
        ignored = (item.identity for item in log.items[: view.facts.compacted])
        left = view.absent.union(view.altered, ignored) - journal.left
        wanted = set(left)  # also if stored before, since the store may have been replaced
        if self._on_arrival:
            undigested = view.last.awaiting_digest if view.last else ()  # their digests store them
            wanted |= (log.position.keys() - journal.stored).difference(undigested)
            left |= journal.stored - journal.left - log.position.keys()
        return Due(log.present(sorted(wanted, key=log.position.__getitem__)), left)

    def earlier_numbers(self, log: Log) -> list[int]:
        """The numbers of the items that only the store still has, newest first."""
        if not self._on_arrival:  # any others are of a fork or a subagent
            return []
        gone = self._journal.stored - log.position.keys()
        return sorted(filter(None, map(self._journal.numbers.get, gone)), reverse=True)

    def save(
        self, decision: Decision, view: View, account: Account | None, deadline: Deadline
    ) -> Saving:
        """Put a decision on record, with the items that are due in the view that it gives."""
        if not self._journal.current:
            return Saving.FAILED
        due = self.due(view)
        *ahead, last = _batches(due.items)
        try:
            for items in ahead:
                record = Decision(
                    anchor=decision.anchor,
                    branch=decision.branch,
                    mode="",
                    budget=None,
                    numbers=decision.numbers,
                )
                left = due.left.intersection(item.identity for item in items)
                saving = self._save(record, Due(items, left), view, None, deadline)
                if saving is not Saving.DONE:
                    return saving
                decision = replace(decision, numbers={})
            rest = Due(last, due.left - self._journal.left)
            return self._save(decision, rest, view, account, deadline)
        except Error:
            return Saving.FAILED

    def store_cut(self, item: Item, room: int, deadline: Deadline) -> bool:
        """Store the texts that a quote of so many bytes cuts. Says whether that was done."""
        cut, destination = quoting.cut_texts(item, room), self._store.destination()
        try:
            for original, text in copies.texts(item).values():
                if original in cut:
                    self._upload(original, destination).store(_clean(text), "output", deadline)
        except Error:
            return False
        return True

    def masks(self, item: Item) -> bool:
        """Whether the stored copy of this item hides something."""
        options = self._store.destination().options
        texts = (text for _, text in copies.texts(item).values())
        return options.mask and any(mask(text, options.secrets) != text for text in texts)

    def _save(
        self, decision: Decision, due: Due, view: View, account: Account | None, deadline: Deadline
    ) -> Saving:
        log, packed = view.log, StoredItems(account=account)
        packed.highest = max(decision.numbers.values(), default=0)
        if numbered := [item for item in due.items if item.number]:
            destination = self._store.destination()
            for item in numbered:
                self._pack(item, view, destination, packed, deadline)
        known = self._journal.numbers
        numbers = (log[i].number if i in log.position else known.get(i) for i in due.left)
        packed.left = list(filter(None, numbers))
        stored = tuple(item.identity for item in due.items)
        decision = replace(decision, stored=stored, left=tuple(due.left))
        return self._journal.save(decision, packed, deadline)

    def _pack(
        self,
        item: Item,
        view: View,
        destination: Destination,
        packed: StoredItems,
        deadline: Deadline,
    ) -> None:
        """Add an item to what goes with the next record."""
        if is_ours(item.tool, FETCH_TOOLS):  # it only quotes what is stored
            return
        call = view.facts.calls.get(item.identity)
        about = presentable(scrub(copies.subject(call)), destination.options) if call else ""
        for is_arguments, (original, text) in copies.texts(item).items():
            title = scrub(copies.title(item, about, is_arguments, view.settings.language))
            ref = quoting.ref(self._store.scope, original)
            packed.texts.append(ItemText(item.number, is_arguments, title, ref))
            if item.identity in view.digested and not is_arguments:
                continue  # its digest has stored it under this ref
            with closing(self._upload(original, destination)) as upload:
                upload.write_all(_clean(text), deadline)
                if len(text) <= _BATCH_CHARS:
                    packed.uploads.append(upload.requests("output", deadline))
                    continue
                with suppress(NotFound):  # what the user has forgotten stays erased
                    upload.send("output", until := deadline.unless_idle(STORE_TIMEOUT))
                    upload.commit(until)

    def _upload(self, original: str, destination: Destination) -> Upload:
        """Each text has the ref that its digest would have, so that it is stored once."""
        ref = quoting.ref(self._store.scope, original)
        return Upload(destination, Label("", ref=ref, ref_is_hash=True, unlisted=True))


def _batches(items: list[Item]) -> Iterator[list[Item]]:
    """The items, in lists that each fit in a request. There is at least one list."""
    batch: list[Item] = []
    chars = 0
    for item in items:
        if len(batch) == _BATCH_ITEMS or chars > _BATCH_CHARS:
            yield batch
            batch, chars = [], 0
        batch.append(item)
        chars += len(item.text) + len(item.arguments)
    yield batch


def _clean(text: str) -> str:
    return clean(scrub(text))
