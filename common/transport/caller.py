"""Synchronous requests with a deadline, for the client and for the exec worker's own writes."""

import os
from contextlib import suppress
from typing import TypeVar

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import Error
from ctxkeep.common.transport.call import Call, OnProgress
from ctxkeep.common.transport.connections import Connections
from ctxkeep.common.wire import envelope
from ctxkeep.common.wire.envelope import Body, CountEvent, Message, Request

T = TypeVar("T")


class Caller(Connections):
    """Makes requests of a cluster."""

    def call(
        self, request: Body, reply: type[T], deadline: Deadline, progress: OnProgress | None = None
    ) -> T:
        """Send a request and wait for its reply. Raises the error that it ended in."""
        return self.begin(request, deadline).result(reply, deadline, progress)

    def begin(self, request: Body, deadline: Deadline) -> Call:
        """Send a request now if that takes no waiting. `Call.result` does the rest."""
        return Call(self, request, deadline)

    def count(self, name: str, reason: str, wait: Deadline | None = None) -> None:
        """Have the broker log an event and count it. Without `wait`, only on an open connection."""
        if wait:
            with suppress(Error):
                self.put_back(self.dial(wait, lambda: wait.check("connecting")))
        self._send_if_connected(CountEvent(name, reason))

    def notify(self, request: Body, deadline: Deadline) -> None:
        """Send a request for the index worker if a connection is open, and take no reply."""
        header = Request(os.urandom(12).hex(), request.service, self.owner, deadline.at)
        self._send_if_connected(header, envelope.encode(request))

    def _send_if_connected(self, message: Message, body: bytes = b"") -> None:
        if link := self.idle_link():
            link.send(message, body)
            self.put_back(link)
