"""What a conversation asks of the store. A failure is an answer here, never an exception."""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from hashlib import sha256

import msgspec

from ctxkeep.common.deadline import STORE_TIMEOUT, Deadline
from ctxkeep.common.errors import Error, StoreError
from ctxkeep.common.output.capture import SHORT, capture_whole
from ctxkeep.common.output.upload import Destination, Label
from ctxkeep.common.text.decode import scrub
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire.conversation import (
    MAX_ITEM_CHARS,
    GetItems,
    ItemCopy,
    JournalAppend,
    JournalLoad,
    JournalPage,
    StoredItems,
)
from ctxkeep.common.wire.exec import OutputOptions
from ctxkeep.common.wire.index import FOR_A_CONVERSATION, MAX_DIGESTS, GetDigests, conversation_name
from ctxkeep.conversation import decisions
from ctxkeep.conversation.decisions import Decision
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.render import quoting


class Saving(Enum):
    """What became of an attempt to put decisions on record."""

    DONE = auto()
    OVERTAKEN = auto()  # another process has added a record since
    FAILED = auto()


class ConversationStore:
    """One conversation's journal and texts.

    `caller` gives this process's connection to the cluster, and `options` how to mask now.
    """

    def __init__(
        self,
        caller: Callable[[], Caller],
        options: Callable[[], OutputOptions],
        project: str,
        id: str,
    ) -> None:
        self._caller, self._options, self._project = caller, options, project
        self.scope = conversation_name(project, id)
        self.was_erased = False
        self.highest_erased = 0  # no item whose record was erased had a higher number
        self.failure: str | None = None  # of the last request for the journal

    def load(self, after: str, deadline: Deadline) -> tuple[list[Decision], str] | None:
        """The decisions after the record with this key, and the last key. None if it cannot say."""
        records: list[bytes] = []
        page = JournalPage([], after, more=True)
        try:
            while page.more:
                request = JournalLoad(self._project, self.scope, page.last)
                page = self._caller().call(
                    request, JournalPage, deadline.unless_idle(STORE_TIMEOUT)
                )
                records += page.records
                if page.highest_erased is not None:
                    self.was_erased = True
                    self.highest_erased = max(self.highest_erased, page.highest_erased)
            found, self.failure = decisions.decode(records), None
        except (Error, msgspec.DecodeError) as error:
            self.failure = str(error)
            return None
        return found, page.last

    def append(
        self, made: list[Decision], after: str, items: StoredItems, deadline: Deadline
    ) -> tuple[Saving, str]:
        """Put decisions on record, if `after` is the last record's key. Returns their key too."""
        key = sha256(data := decisions.encode(made)).hexdigest()[:32]
        request = JournalAppend(self._project, self.scope, key, data, after, items)
        try:
            saved = self._caller().call(request, bool, deadline.unless_idle(STORE_TIMEOUT))
        except Error as error:
            self.failure = str(error)
            return Saving.FAILED, key
        self.failure = None
        return Saving.DONE if saved else Saving.OVERTAKEN, key

    def digests(self, items: list[Item], deadline: Deadline) -> dict[int, str | None]:
        """By identity, each result's digest, or None if it is to stay whole or was forgotten.

        A result that had a digest before gets the very same. One that could not be stored in time
        is not in the answer.
        """
        # Half of the time is left for putting the request on record.
        deadline = deadline.at_most(max(STORE_TIMEOUT, deadline.left / 2)).unless_idle(
            STORE_TIMEOUT
        )
        refs = {item.identity: quoting.ref(self.scope, item.text) for item in items}
        known: dict[str, str | None] = {}
        with suppress(Error):
            known = self.kept_digests([*refs.values()], deadline)
            for item in items:
                if (ref := refs[item.identity]) not in known:
                    known[ref] = self._digest(item, ref, deadline)
        return {identity: known[ref] for identity, ref in refs.items() if ref in known}

    def kept_digests(self, refs: list[str], deadline: Deadline) -> dict[str, str | None]:
        """The digest that is kept under each ref, or None if it was forgotten. Raises Error."""
        kept: dict[str, str | None] = {}
        for start in range(0, len(refs), MAX_DIGESTS):
            request = GetDigests(self._project, refs[start : start + MAX_DIGESTS])
            kept |= self._caller().call(request, dict[str, str | None], deadline)
        return kept

    def copies(
        self, numbers: list[int], chars_each: int, deadline: Deadline
    ) -> list[ItemCopy] | None:
        """The start of each stored text of these items. None if the store cannot say."""
        request = GetItems(self._project, self.scope, numbers, chars_each, MAX_ITEM_CHARS)
        try:
            return self._caller().call(request, list[ItemCopy], deadline.unless_idle(STORE_TIMEOUT))
        except Error:
            return None

    def destination(self) -> Destination:
        """Where this conversation's texts go, and how they are masked now."""
        return Destination(self._caller(), self._project, self._options())

    def _digest(self, item: Item, ref: str, deadline: Deadline) -> str | None:
        label = Label(scrub(item.describe().title), FOR_A_CONVERSATION, ref=ref, ref_is_hash=True)
        result = capture_whole(scrub(item.text), item.failed, self.destination, label, deadline)
        if result.ref:  # what was asked for is stored too, but stays as the host gave it
            return result.text if result.truncated else None
        if result.truncated:
            raise StoreError("the result was not stored")
        return result.text if len(result.text) <= SHORT else None  # cleaning can make it short
