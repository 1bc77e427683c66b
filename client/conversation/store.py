"""What a conversation asks of the store. A failure is an answer here, never an exception."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

import msgspec

from ctxkeep.common.deadline import STORE_TIMEOUT, Deadline
from ctxkeep.common.errors import Error
from ctxkeep.common.output.capture import SHORT, capture_text
from ctxkeep.common.output.upload import Destination, Label, Upload
from ctxkeep.common.text.clean import clean, scrub
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire.exec import OutputOptions
from ctxkeep.common.wire.index import (
    MAX_DIGESTS,
    GetDigests,
    JournalAppend,
    JournalLoad,
    JournalPage,
)
from ctxkeep.conversation import decisions
from ctxkeep.conversation.decisions import Decision
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.render import quoting


class ConversationStore:
    """One conversation's journal and long texts.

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
        # An id can hold anything, so only its hash is written.
        self.scope = sha256(ascii([project, id]).encode()).hexdigest()

    def load(self, deadline: Deadline) -> list[Decision] | None:
        """The decisions on record, oldest first. None if the store cannot say."""
        records: list[bytes] = []
        after: int | None = 0
        try:
            while after is not None:
                request = JournalLoad(self._project, self.scope, after)
                page = self._caller().call(request, JournalPage, deadline.at_most(STORE_TIMEOUT))
                records += page.records
                after = page.next
            return decisions.decode(records)
        except (Error, msgspec.DecodeError):
            return None

    def append(self, made: list[Decision], deadline: Deadline) -> bool:
        """Put decisions on record. Returns whether that worked."""
        data = decisions.encode(made)
        request = JournalAppend(self._project, self.scope, sha256(data).hexdigest()[:32], data)
        try:
            self._caller().call(request, type(None), deadline.at_most(STORE_TIMEOUT))
        except Error:
            return False
        return True

    def digests(self, items: list[Item], deadline: Deadline) -> dict[int, str]:
        """By identity, the digests of the long results that are stored or could be in time.

        A result that had a digest before gets the very same. An erased one gets none.
        """
        deadline, made = deadline.at_most(STORE_TIMEOUT), {}
        long = [(quoting.ref(self.scope, i.text), i) for i in items if len(i.text) > SHORT]
        with suppress(Error):
            kept = self.kept_digests([ref for ref, _ in long], deadline)
            made = {item.identity: text for ref, item in long if (text := kept.get(ref))}
            for ref, item in long:
                if ref not in kept:
                    text, label = (
                        scrub(item.text),
                        Label(scrub(item.tool), ref=ref, ref_is_hash=True),
                    )
                    result = capture_text(text, item.failed, self._destination, label, deadline)
                    if result.ref or not result.truncated:  # cleaning alone can make it short
                        made[item.identity] = kept[ref] = result.text
                elif kept_text := kept[ref]:
                    made[item.identity] = kept_text
        return made

    def kept_digests(self, refs: list[str], deadline: Deadline) -> dict[str, str | None]:
        """The digest that is kept under each ref, or None if the ref was erased. Raises Error."""
        kept: dict[str, str | None] = {}
        for start in range(0, len(refs), MAX_DIGESTS):
            request = GetDigests(self._project, refs[start : start + MAX_DIGESTS])
            kept |= self._caller().call(request, dict[str, str | None], deadline)
        return kept

    def archiver(self, deadline: Deadline) -> Callable[[Item], bool]:
        """A function that stores an item's body for ctx_read, and says whether it did."""
        deadline = deadline.at_most(STORE_TIMEOUT)
        return lambda item: self._archive(item, deadline)

    def _archive(self, item: Item, deadline: Deadline) -> bool:
        body = quoting.body(item)
        title, ref = f"#{item.number} {item.kind}", quoting.ref(self.scope, body)
        upload = Upload(
            self._destination(), Label(title, "context_release", ref=ref, ref_is_hash=True)
        )
        try:
            upload.store(clean(body), "output", deadline)
        except Error:
            return False
        return True

    def _destination(self) -> Destination:
        return Destination(self._caller(), self._project, self._options())
