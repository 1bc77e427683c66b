"""What a conversation asks of the store. A failure is an answer here, never an exception."""

import os
from collections.abc import Callable
from contextlib import closing
from hashlib import sha256
from typing import TYPE_CHECKING

import msgspec

from ctxkeep.broker.capture import SHORT
from ctxkeep.broker.errors import Error
from ctxkeep.broker.limit import Limit
from ctxkeep.broker.requests import Commit, JournalAppend, JournalLoad, Stored
from ctxkeep.broker.spool import Spool
from ctxkeep.conversation import journal, quoting
from ctxkeep.conversation.items import Item
from ctxkeep.workers.text.clean import clean
from ctxkeep.workers.text.mask import mask, secrets_in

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
            if result.ref:
                made[item.identity] = result.text
            elif result.truncated:
                break
        return made

    def archiver(self, limit: Limit) -> Callable[[Item], bool]:
        """A function that stores an item's body for ctx_read, and says whether it did."""
        limit = limit.at_most(PATIENCE)
        return lambda item: self._archive(item, limit)

    def _archive(self, item: Item, limit: Limit) -> bool:
        cluster, body = self._client.cluster, quoting.body(item)
        ref, text = quoting.ref(self.scope, body), clean(body)
        if self._client.settings.mask_credentials:
            text = mask(text, secrets_in(os.environ))
        with closing(Spool(cluster.folder.path)) as spool:
            spool.write(text, last=True)
            title = f"#{item.number} {item.kind}"
            commit = Commit(
                self._project, ref, title, "context_release", None, spool.chars, spool.lines, None
            )
            try:
                spool.upload(cluster, self._project, ref, "output", lambda: limit)()
                cluster.call(commit, Stored, limit)
            except Error:
                return False
        return True
