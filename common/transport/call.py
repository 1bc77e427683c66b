"""One request, from its first sending to its answer. This is where "at most once" is kept.

A private request (to an exec or screener worker) is sent again only after a broker has said that
it never started. Any other request is safe to repeat, and is sent again whenever it may be lost.
"""

import os
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, TypeVar

import msgspec

from ctxkeep.common import errors
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput, Cancelled, Error, Outcome, Unavailable
from ctxkeep.common.transport.connections import TICK, Connections
from ctxkeep.common.wire import envelope
from ctxkeep.common.wire.envelope import (
    Body,
    Cancel,
    Failure,
    Ping,
    Progress,
    RecoverRequest,
    Reply,
    Request,
)
from ctxkeep.common.wire.exec import GRACE

if TYPE_CHECKING:
    from ctxkeep.common.transport.link import Link

T = TypeVar("T")
OnProgress = Callable[[str], None]  # takes a command's latest line
_CRASHES = 5  # a request that kills its worker this often is not sent again
_CANCEL_TIMEOUT = GRACE + 1.5  # how long a cancelled command has to say what became of it


class State(Enum):
    """Where the request is."""

    UNSENT = auto()  # no other process has it, so it may be sent
    SENT = auto()  # the connected broker has it, or has been asked what became of it
    LOST = auto()  # its broker died, and a worker may be running it
    CANCELLED = auto()  # it was sent, and the order to stop it has followed


class Call:
    """A request in progress. It has a connection to itself until `result` or `close`."""

    def __init__(self, connections: Connections, request: Body, deadline: Deadline) -> None:
        self._links, self._request = connections, request
        self._private = request.service in envelope.PRIVATE
        self._body = _encode(request)
        self._state = State.UNSENT
        self._id = ""  # a new one for each sending
        self._sent_at = self._heard_at = 0.0
        self._crashes = 0
        deadline.check("starting")
        self._link = connections.idle_link()
        if self._link:
            self._send(self._link, deadline)

    def result(self, reply: type[T], deadline: Deadline, progress: OnProgress | None = None) -> T:
        """Wait for the reply. Any error says in its `outcome` whether the request was started."""
        self._heard_at = time.monotonic()
        try:
            while (body := self._step(deadline, progress)) is None:
                pass
        except BaseException:
            self._cancel()
            raise
        finally:
            self.close()
        return msgspec.msgpack.decode(body, type=reply)

    def close(self) -> None:
        """Give the connection back. Its next user skips an answer that is still to come."""
        link, self._link = self._link, None
        if link:
            self._links.put_back(link)

    @property
    def _outcome(self) -> Outcome:
        return "not started" if self._state is State.UNSENT else "unknown"

    def _step(self, deadline: Deadline, progress: OnProgress | None) -> bytes | None:
        """Do what the state calls for, and wait for one tick. Returns the reply, once it comes."""
        if self._link is None:
            self._link = self._links.dial(deadline, lambda: self._idle(deadline, "the broker"))
        link, service = self._link, self._request.service
        if self._state is State.LOST:
            link.send(RecoverRequest(self._id, service, self._links.owner, self._sent_at))
            self._state = State.SENT
        if self._state is State.UNSENT:
            self._check(deadline, "the broker")
            self._send(link, deadline)
        sent = self._state is State.SENT
        match link.receive(min(TICK, deadline.left)) if sent else None:
            case Reply(id), body if id == self._id:
                return body
            case Failure() as failure, _ if failure.id == self._id:
                self._retry_or_raise(failure, deadline)
            case Progress(id), line if id == self._id and progress:
                progress(line.decode(errors="replace"))
            case Ping(), _:
                self._heard_at = time.monotonic()
            case None if not link.connected():
                link.close()
                self._link = None
                self._state = State.LOST if sent and self._private else State.UNSENT
            case None if sent and service == "exec" and deadline.cancelled:
                return self._cancel_and_wait(link, deadline.at_most(_CANCEL_TIMEOUT))
            case None:
                self._idle(deadline, f"the {service} service")
        return None

    def _send(self, link: "Link", deadline: Deadline) -> None:
        # The deadline on the wire is a little early, so that "not started" gets back in time.
        early = deadline.at - min(0.2, deadline.left / 10)
        request = Request(os.urandom(12).hex(), self._request.service, self._links.owner, early)
        request.job = self._request.job_ref()
        body = self._body
        if self._private:
            from ctxkeep.common.wire.encryption import seal

            body = seal(self._links.key, request, body)
        # The state changes first: an interrupt during the send must still cancel the request.
        self._state, self._id, self._sent_at = State.SENT, request.id, time.monotonic()
        if not link.send(request, body):
            self._state = State.UNSENT

    def _retry_or_raise(self, failure: Failure, deadline: Deadline) -> None:
        """Raise the failure, unless it is both safe and worthwhile to send the request again."""
        self._state = State.UNSENT
        self._crashes += failure.outcome == "unknown"
        error = errors.named(failure.kind)(failure.message, failure.outcome)
        safe = not self._private or failure.outcome == "not started"
        hopeful = isinstance(error, Unavailable) and self._crashes < _CRASHES
        if not (safe and hopeful and deadline.left > 2 * TICK):
            raise error
        time.sleep(TICK)

    def _cancel(self) -> None:
        """Stop the request, if another process may have it."""
        if self._state in (State.SENT, State.LOST):
            self._state = State.CANCELLED
            if self._private:
                self._links.abandon(self._id)
            if self._link:
                self._link.send(Cancel(self._id))

    def _cancel_and_wait(self, link: "Link", deadline: Deadline) -> bytes:
        """Stop a command, and return the reply with its output so far."""
        self._cancel()
        while received := link.receive(deadline.left):
            match received:
                case Reply(id), body if id == self._id:
                    return body
                case Failure() as failure, _ if failure.id == self._id:
                    raise Cancelled(f"cancelled; outcome: {failure.outcome}", failure.outcome)
        raise Cancelled("cancelled; outcome: unknown", "unknown")

    def _idle(self, deadline: Deadline, awaited: str) -> None:
        """Use a pause in the waiting to check the deadline and the cluster's processes."""
        self._check(deadline, awaited)
        try:
            self._links.check_processes(self._request)
        except Error as error:
            error.outcome = self._outcome
            raise

    def _check(self, deadline: Deadline, awaited: str) -> None:
        """Raise if the call is cancelled, is out of time, or has heard nothing for too long."""
        if self._links.is_starting():  # which takes seconds on a slow machine
            self._heard_at = time.monotonic()
        if time.monotonic() - self._heard_at > deadline.idle_timeout:
            raise Unavailable(f"{awaited} does not answer", self._outcome)
        unsent = self._state is State.UNSENT
        fate = "the request was not started" if unsent else "the outcome is unknown"
        deadline.check(f"waiting for {awaited}; {fate}", self._outcome)


def _encode(request: Body) -> bytes:
    try:
        body = envelope.encode(request)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"the request cannot be sent: {error}") from None
    if len(body) > envelope.MAX_FRAME - 1024:
        raise BadInput(f"the request has {len(body):,} bytes; the limit is 8 MiB")
    return body
