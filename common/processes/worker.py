"""The loop that every worker runs.

The main thread owns the connection, so cancels, heartbeats and a change of broker are dealt with
while handlers run. Handlers run on threads that last as long as the process: a sandbox can tie a
command's life to the thread that started it.
"""

import os
import sys
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NoReturn

import msgspec

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput, Cancelled, Error, Unavailable, fault_name
from ctxkeep.common.processes.lifeline import Lifeline
from ctxkeep.common.transport.folder import ClusterFolder
from ctxkeep.common.transport.uplink import Uplink
from ctxkeep.common.wire import envelope
from ctxkeep.common.wire.envelope import (
    Cancel,
    Failure,
    JobReport,
    Progress,
    Register,
    Reply,
    Request,
    Retire,
    Role,
    Service,
    Stop,
    WorkerState,
)

Handler = Callable[[Any, Deadline], object]
_EXIT_GRACE = 5.0  # seconds to end commands and store their output in, once the parent is gone
_REMEMBERED = 4096
_RECENT = 16
_EXITING = "the worker is exiting"


class Worker:
    """Takes requests from the broker and runs a handler on each.

    A parent that holds its lifeline starts it as `python -m MODULE FOLDER OWNER`. `requests` is the
    union of bodies that the handler takes; `slots` is how many at once.
    """

    def __init__(self, role: Role, slots: dict[Service, int], requests: Any) -> None:
        self.folder, self.owner = ClusterFolder(sys.argv[1]), sys.argv[2]
        self.jobs: list[JobReport] = []  # a handler replaces this, and the broker is told
        self.command: JobReport | None = None  # and this
        self.stop: Callable[[str], None] = lambda ref: None  # stops one of those, without waiting
        self._reported = WorkerState([], leaving=False)
        self._threads = 0
        self._current = threading.local()  # the request of a handler's thread
        self._role, self._slots = role, slots
        self._decoder = msgspec.msgpack.Decoder(requests)
        self._lifeline = Lifeline()
        self._private = role in envelope.PRIVATE_ROLES
        self._uplink = Uplink(self.folder, self._register)
        self._running: dict[str, tuple[Request, threading.Event]] = {}
        self._used_ids: OrderedDict[str, None] = OrderedDict()  # ids that must not start (again)
        self._abandoned: deque[str] = deque()
        self._todo: SimpleQueue[tuple[Request, bytes, Deadline]] = SimpleQueue()
        self._done: deque[tuple[Reply | Failure, bytes]] = deque()
        self._progress: deque[tuple[Progress, bytes]] = deque()
        self._recent: deque[tuple[float, Reply | Failure, bytes]] = deque(maxlen=_RECENT)

    def serve(self, handle: Handler, finish: Callable[[], None] = lambda: None) -> NoReturn:
        """Run until the parent goes or the broker retires this worker, then `finish` and exit."""
        self._handle = handle
        self._lifeline.listen(self._abandon, self._uplink.wake)
        while not self._lifeline.closed.is_set():
            self._step()
        give_up = time.monotonic() + _EXIT_GRACE
        # Time for our last answers to leave, and for a request that is on its way to be refused.
        linger = 0.05 if self._running or self._lifeline.broken else 0
        while self._running and time.monotonic() < give_up:
            self._abandoned.extend(self._running)
            self._step()
        give_up = time.monotonic() + linger
        while time.monotonic() < give_up:
            self._step(0.01)
        finish()
        self._uplink.close()
        os._exit(0)

    def report_progress(self, line: str) -> None:
        """From a handler: pass a line to whoever waits for its request."""
        self._progress.append((Progress(self._current.id), line.encode(errors="replace")))
        self._uplink.wake()

    def _step(self, wait: float = 0.1) -> None:
        self._lifeline.beat()
        while self._abandoned:
            self._cancel(self._abandoned.popleft())
        received = self._uplink.receive(wait)
        # A cancel that arrives together with its request overtakes it.
        for message, body in sorted(received, key=lambda each: isinstance(each[0], Request)):
            match message:
                case Request():
                    try:
                        self._accept(message, body)
                    except Error as refusal:
                        self._uplink.send(Failure.of(message.id, refusal))
                case Cancel(id):
                    self._cancel(id)
                case Stop(ref):
                    self.stop(ref)
                case Retire():
                    self._lifeline.closed.set()
        while self._progress:
            self._uplink.send(*self._progress.popleft())
        while self._done:
            answer, body = self._done.popleft()
            self._running.pop(answer.id, None)
            self._report_state()  # first, so that the broker knows a job before its client does
            if self._private:
                self._recent.append((time.monotonic(), answer, body))
            self._uplink.send(answer, body)
        self._report_state()

    def _report_state(self) -> None:
        state = WorkerState(self.jobs, self._lifeline.closed.is_set(), self.command)
        if state != self._reported:
            self._reported = state
            self._uplink.send(state)

    def _register(self) -> None:
        """Tell a new broker about this worker, and about the requests that it has taken."""
        registration = Register(self._role, self.owner, os.getpid(), self._slots)
        registration.jobs, registration.leaving = self._reported.jobs, self._reported.leaving
        registration.command = self._reported.command
        registration.running = [request for request, _ in self._running.values()]
        registration.answered = [answer.id for _, answer, _ in self._recent]
        registration.remembers_since = self._recent[0][0] if len(self._recent) == _RECENT else 0
        self._uplink.send(registration)
        for _, answer, body in self._recent:  # the last broker may have died with these in hand
            self._uplink.send(answer, body)

    def _abandon(self, id: str) -> None:
        self._abandoned.append(id)
        self._uplink.wake()

    def _cancel(self, id: str) -> None:
        if id in self._running:
            self._running[id][1].set()
        self._used_ids[id] = None
        if len(self._used_ids) > _REMEMBERED:
            self._used_ids.popitem(last=False)

    def _accept(self, request: Request, body: bytes) -> None:
        """Hand a request to the handler's threads, or raise the reason to refuse it."""
        if self._lifeline.closed.is_set():
            raise Unavailable(_EXITING)
        if self._private:
            from ctxkeep.common.wire.encryption import unseal

            if (opened := unseal(self._lifeline.key, request, body)) is None:
                raise BadInput("the request is not signed by this worker's client")
            body = opened
        if request.id in self._used_ids or request.id in self._abandoned:
            raise Cancelled("cancelled in the queue")
        self._cancel(request.id)  # so that it is never taken again
        cancel = threading.Event()
        self._running[request.id] = request, cancel
        self._todo.put((request, body, Deadline(request.deadline, cancel)))
        if self._threads < min(len(self._running), sum(self._slots.values())):
            self._threads += 1
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while True:
            self._done.append(self._answer(*self._todo.get()))
            self._uplink.wake()

    def _answer(
        self, request: Request, body: bytes, deadline: Deadline
    ) -> tuple[Reply | Failure, bytes]:
        self._current.id = request.id
        try:
            deadline.check("the request was queued")
            try:
                decoded = self._decoder.decode(body)
            except envelope.MALFORMED as error:
                raise BadInput(f"malformed request: {error}") from None
            reply = envelope.encode(self._handle(decoded, deadline))
            if len(reply) > envelope.MAX_FRAME:  # it would cost this worker its connection
                raise Error(f"the reply has {len(reply):,} bytes; the limit is 8 MiB", "finished")
            return Reply(request.id), reply
        except Error as error:
            if isinstance(error, Cancelled) and self._lifeline.closed.is_set():
                error = Unavailable(_EXITING, error.outcome)  # it was not the caller that cancelled
            return Failure.of(request.id, error), b""
        except Exception as error:
            text = f"{fault_name(error)}: {error!s:.300}"
            failure = Error(f"internal error in the {self._role} worker: {text}", "unknown")
            return Failure.of(request.id, failure), b""
