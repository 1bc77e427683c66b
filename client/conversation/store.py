"""What a conversation asks of the store. A failure is an answer here, never an exception."""

from collections.abc import Callable
from hashlib import sha256

import msgspec

from ctxkeep.common.deadline import STORE_TIMEOUT, Deadline
from ctxkeep.common.errors import Error
from ctxkeep.common.output.capture import SHORT, capture_text
from ctxkeep.common.output.upload import Destination, Label, Upload
from ctxkeep.common.text.clean import clean, scrub
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire.exec import OutputOptions
from ctxkeep.common.wire.index import JournalAppend, JournalLoad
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
        request = JournalLoad(self._project, self.scope)
        try:
            records = self._caller().call(request, list[bytes], deadline.at_most(STORE_TIMEOUT))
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
        """Store the long results, and return by identity the digests of those stored in time."""
        deadline, made = deadline.at_most(STORE_TIMEOUT), {}
        for item in items:
            if len(item.text) <= SHORT:
                continue
            label = Label(scrub(item.tool), ref=quoting.ref(self.scope, item.text))
            try:
                result = capture_text(
                    scrub(item.text), item.failed, self._destination, label, deadline
                )
            except Error:
                break
            if result.ref or not result.truncated:  # cleaning alone can make it short
                made[item.identity] = result.text
        return made

    def archiver(self, deadline: Deadline) -> Callable[[Item], bool]:
        """A function that stores an item's body for ctx_read, and says whether it did."""
        deadline = deadline.at_most(STORE_TIMEOUT)
        return lambda item: self._archive(item, deadline)

    def _archive(self, item: Item, deadline: Deadline) -> bool:
        body = quoting.body(item)
        title, ref = f"#{item.number} {item.kind}", quoting.ref(self.scope, body)
        upload = Upload(self._destination(), Label(title, "context_release", ref=ref))
        try:
            upload.store(clean(body), "output", deadline)
        except Error:
            return False
        return True

    def _destination(self) -> Destination:
        return Destination(self._caller(), self._project, self._options())
