"""Synchronous requests with a deadline, for the client and for the exec worker's own stores."""

import os
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import msgspec

from ctxkeep.common import errors
from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import BadInput, Cancelled, Error, Unavailable
from ctxkeep.common.transport.folder import Address, Folder
from ctxkeep.common.transport.link import Link
from ctxkeep.common.wire import envelope as protocol
from ctxkeep.common.wire.envelope import Body, Cancel, Claim, Failure, Message, Ping, Reply, Request

T = TypeVar("T")
TICK = 0.05
_IDLE_LINKS = 16
_CRASHES = 5  # a request that kills its worker this often is not sent again
_LAST_WORD = 1.0  # how long a cancelled command has to say what became of it


class Caller:
    """Thread-safe: each call in progress has a connection to itself.

    This class only waits for a broker. A subclass that may start one overrides `locate` and `tend`.
    """

    def __init__(self, folder: Folder, owner: str, key: bytes = b"") -> None:
        self.folder, self.owner, self.key = folder, owner, key
        self._idle: list[Link] = []
        self._lock = threading.Lock()

    def call(self, request: Body, reply: type[T], limit: Limit) -> T:
        return self.begin(request, limit).result(reply, limit)

    def begin(self, request: Body, limit: Limit) -> "Call":
        """Send now if that takes no waiting. `result` does the rest."""
        return Call(self, request, limit)

    def locate(self, limit: Limit) -> Address | None:
        return self.folder.address()

    def tend(self, request: Body) -> None:
        """Runs whenever a call has waited for a tick."""

    def abandon(self, id: str) -> None:
        """Runs when the caller gives up on a private request."""

    def idle_link(self) -> Link | None:
        with self._lock:
            while self._idle:
                if (link := self._idle.pop()).connected():
                    return link
                link.close()
        return None

    def dial(self, limit: Limit, waiting: Callable[[], None]) -> Link:
        while True:
            waiting()
            if (address := self.locate(limit)) is None:
                time.sleep(0.01)
                continue
            try:
                link = Link(self.folder, address)
            except OSError as error:
                raise Unavailable(f"cannot join the cluster: {error}") from None
            try:
                patience = limit.at_most(5)
                while patience.left > 0 and self.locate(limit) == address:
                    if link.connected(min(TICK, patience.left)):
                        return link
                    waiting()
            except BaseException:
                link.close()
                raise
            link.close()

    def put_back(self, link: Link) -> None:
        with self._lock:
            self._idle.append(link)
            if len(self._idle) > _IDLE_LINKS:
                self._idle.pop(0).close(linger=0.2)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close(linger=0.2)


class Call:
    def __init__(self, caller: Caller, request: Body, limit: Limit) -> None:
        self._caller, self._request = caller, request
        self._once = request.service in protocol.PRIVATE
        self._body = _encode(request)
        self._id = ""  # set while the request may be with a broker or a worker
        self._sent = self._heard = 0.0
        limit.check("starting")
        self._link = caller.idle_link()
        if self._link:
            self._send(self._link, limit)

    def result(self, reply: type[T], limit: Limit) -> T:
        try:
            body = self._wait(limit)
        except BaseException:
            self._give_up()
            raise
        finally:
            if self._link:  # its next user skips an answer that is still to come
                self._caller.put_back(self._link)
        return msgspec.msgpack.decode(body, type=reply)

    def _wait(self, limit: Limit) -> bytes:
        crashes, self._heard = 0, time.monotonic()
        while True:
            if self._link is None:
                self._link = self._caller.dial(limit, lambda: self._idle(limit, "the broker"))
                if self._id:
                    claim = Claim(self._id, self._request.service, self._caller.owner, self._sent)
                    self._link.send(claim)
            if not self._id:
                self._check(limit, "the broker")
                self._send(self._link, limit)
            received = self._link.receive(min(TICK, limit.left)) if self._id else None
            match received:
                case Reply(id), body if id == self._id:
                    return body
                case Failure() as failure, _ if failure.id == self._id:
                    self._id = ""
                    crashes += failure.outcome == "unknown"
                    error = errors.named(failure.kind)(failure.message, failure.outcome)
                    if not self._worth_repeating(error, limit) or crashes >= _CRASHES:
                        raise error
                    time.sleep(min(TICK, max(0, limit.left) / 2))
                case Ping(), _:
                    self._heard = time.monotonic()
                case None if not self._link.connected():
                    self._link.close()
                    self._link = None
                    self._id = self._id if self._once else ""
                case None if self._request.service == "exec" and self._id and limit.cancelled:
                    return self._last_word(self._link, limit.at_most(_LAST_WORD))
                case None:
                    self._idle(limit, f"the {self._request.service} service")

    def _last_word(self, link: Link, limit: Limit) -> bytes:
        self._give_up()
        id, self._id = self._id, ""
        while received := link.receive(limit.left):
            match received:
                case Reply() as reply, body if reply.id == id:
                    return body
                case Failure() as failure, _ if failure.id == id:
                    raise Cancelled(f"cancelled; outcome: {failure.outcome}", failure.outcome)
        raise Cancelled("cancelled; outcome: unknown", "unknown")

    def _worth_repeating(self, error: Error, limit: Limit) -> bool:
        safe = not self._once or error.outcome == "not started"
        return safe and isinstance(error, Unavailable) and limit.left > 2 * TICK

    def _send(self, link: Link, limit: Limit) -> None:
        # The deadline on the wire is a little early, so that "not started" gets back in time.
        deadline = limit.deadline - min(0.2, limit.left / 10)
        request = Request(os.urandom(12).hex(), self._request.service, self._caller.owner, deadline)
        body = protocol.seal(self._caller.key, request, self._body) if self._once else self._body
        self._id, self._sent = request.id, time.monotonic()
        if not link.send(request, body):
            self._id = ""

    def _idle(self, limit: Limit, awaited: str) -> None:
        self._check(limit, awaited)
        try:
            self._caller.tend(self._request)
        except Error as error:
            error.outcome = "unknown" if self._id else "not started"
            raise

    def _check(self, limit: Limit, awaited: str) -> None:
        if time.monotonic() - self._heard > limit.patience:
            raise Unavailable(
                f"{awaited} does not answer", "unknown" if self._id else "not started"
            )
        if self._id:
            limit.check(f"waiting for {awaited}; the outcome is unknown", "unknown")
        else:
            limit.check(f"waiting for {awaited}; the request was not started")

    def _give_up(self) -> None:
        if self._id and self._once:
            self._caller.abandon(self._id)
        if self._id and self._link:
            self._link.send(Cancel(self._id))


def notify(caller: Caller, message: Message) -> None:
    """Send a message that has no answer, if a connection is open."""
    if link := caller.idle_link():
        link.send(message)
        caller.put_back(link)


def _encode(request: Body) -> bytes:
    try:
        body = protocol.encode(request)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"the request cannot be sent: {error}") from None
    if len(body) > protocol.MAX_FRAME - 1024:
        raise BadInput(f"the request has {len(body):,} bytes; the limit is 8 MiB")
    return body
