"""What a conversation asks of the store. A failure is an answer here, never an exception."""

from collections.abc import Callable
from hashlib import sha256
from typing import TYPE_CHECKING

import msgspec

from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import Error
from ctxkeep.common.output.capture import SHORT
from ctxkeep.common.output.upload import Label
from ctxkeep.common.text.clean import clean
from ctxkeep.common.wire.index import JournalAppend, JournalLoad
from ctxkeep.conversation import journal
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.render import quoting

if TYPE_CHECKING:
    from ctxkeep.client import Client

PATIENCE = 5.0  # seconds that one request waits for each kind of work


class Store:
    def __init__(self, client: "Client", project: str, conversation: str) -> None:
        self._client, self._project = client, project
        # An id can hold anything, so only its hash is written.
        self.scope = sha256(ascii([project, conversation]).encode()).hexdigest()

    def load(self, limit: Limit) -> list[journal.Decision] | None:
        request = JournalLoad(self._project, self.scope)
        try:
            records = self._client.cluster.call(request, list[bytes], limit.at_most(PATIENCE))
            return journal.decode(records)
        except (Error, msgspec.DecodeError):
            return None

    def append(self, decisions: list[journal.Decision], limit: Limit) -> bool:
        data = journal.encode(decisions)
        request = JournalAppend(self._project, self.scope, sha256(data).hexdigest()[:32], data)
        try:
            self._client.cluster.call(request, type(None), limit.at_most(PATIENCE))
        except Error:
            return False
        return True

    def digests(self, items: list[Item], limit: Limit) -> dict[int, str]:
        """By identity, for the long results that could be stored in time."""
        limit, made = limit.at_most(PATIENCE), {}
        for item in items:
            if len(item.text) <= SHORT:
                continue
            try:
                result = self._client.digest(
                    item.text,
                    item.tool,
                    item.failed,
                    ref=quoting.ref(self.scope, item.text),
                    deadline=limit.left,
                    cancel=limit.cancel,
                    project=self._project,
                )
            except Error:
                break
            if result.ref or not result.truncated:  # cleaning alone can make it short
                made[item.identity] = result.text
        return made

    def archiver(self, limit: Limit) -> Callable[[Item], bool]:
        """A function that stores an item's body for ctx_read, and says whether it did."""
        limit = limit.at_most(PATIENCE)
        return lambda item: self._archive(item, limit)

    def _archive(self, item: Item, limit: Limit) -> bool:
        body = quoting.body(item)
        title, ref = f"#{item.number} {item.kind}", quoting.ref(self.scope, body)
        upload = self._client.upload(self._project, Label(title, "context_release", ref=ref))
        try:
            upload.store(clean(body), "output", limit)
        except Error:
            return False
        return True
