"""The broker's decisions, as a state machine that is handed the time and touches no socket.

Messages to send pile up in `outbox`, and things worth logging in `events`.
"""

from collections import deque

from msgspec.structs import asdict

from ctxkeep.broker.meter import Meter
from ctxkeep.broker.queues import FairQueue, PendingRequest
from ctxkeep.broker.roster import Roster, SupervisorRecord, WorkerRecord
from ctxkeep.common.errors import (
    BadInput,
    Busy,
    Cancelled,
    DeadlineExceeded,
    Error,
    NotFound,
    Unavailable,
)
from ctxkeep.common.wire.envelope import (
    PRIVATE,
    PRIVATE_ROLES,
    Cancel,
    ChildReport,
    CountEvent,
    Crash,
    Failure,
    Message,
    Ping,
    Progress,
    RecoverRequest,
    Register,
    Reply,
    Request,
    Retire,
    Service,
    SetPoolSize,
    Stop,
    SupervisorReport,
    WorkerState,
)

MAX_QUEUED = 512  # for each client and service
MAX_QUEUED_BYTES = 128 << 20
RECOVERY_GRACE = 5.0  # time for the worker of a claimed request to find this broker
_UNDELIVERED = 4096

Pool = tuple[Service, str]


def pool_of(service: Service, owner: str) -> Pool:
    """The queue for a request: a client's own for a private service, else a shared one."""
    return service, owner if service in PRIVATE else ""


class Router:
    """Queues requests, hands them to workers, and passes the answers back."""

    def __init__(self, now: float) -> None:
        self.outbox: deque[tuple[bytes, Message, bytes]] = deque()
        self.events: list[dict[str, object]] = []
        self.meter = Meter()
        self.requests: dict[str, PendingRequest] = {}
        self.queues: dict[Pool, FairQueue] = {}
        self.roster = Roster()
        self.draining = False
        self._started = self.last_request = now
        self._queued_bytes = 0
        self._recoveries: dict[str, tuple[bytes, RecoverRequest, float]] = {}
        self._undelivered: dict[str, tuple[Reply | Failure, bytes]] = {}

    def receive(self, peer: bytes, message: Message, body: bytes, now: float) -> None:
        """Take in one message from a peer."""
        worker = self.roster.workers.get(peer)
        match message:
            case Request():
                self._enqueue(PendingRequest(message, body, peer, now), now)
            case Reply() | Failure() if worker:
                worker.idle_since = now
                self._answer(message, body, worker.requests.pop(message.id, None), now)
            case Cancel(id) if pending := self.requests.get(id):
                if pending.worker:
                    self.outbox.append((pending.worker, message, b""))
                else:
                    self._drop(pending, Cancelled("cancelled in the queue"), now)
            case RecoverRequest(id) if id in self._undelivered:
                self.outbox.append((peer, *self._undelivered.pop(id)))
            case RecoverRequest(id):
                self._recoveries[id] = peer, message, now
            case Register() if not worker:
                worker = self.roster.workers[peer] = WorkerRecord(peer, message, now)
                for request in message.running:
                    if request.id not in self.requests:
                        pending = PendingRequest(request, b"", None, now, peer, now)
                        self.requests[request.id] = worker.requests[request.id] = pending
            case Progress(id) if worker and (pending := worker.requests.get(id)):
                if caller := self._recoveries.get(id, (pending.caller,))[0]:
                    self.outbox.append((caller, message, body))
            case WorkerState(jobs, leaving, command) if worker:
                worker.registration.command = command
                worker.registration.jobs, worker.registration.leaving = jobs, leaving
                self._resize_pools(worker.registration.owner, now)
            case SupervisorReport(owner):
                supervisor = self.roster.supervisors.get(owner)
                wanted = supervisor.wanted if supervisor and supervisor.peer == peer else {}
                self.roster.supervisors[owner] = SupervisorRecord(peer, message, now, wanted)
                self.log_crashes(owner, message.crashes)
                self.cannot_start(owner, message.children, now)
                self._resize_pools(owner, now)
            case CountEvent(name, reason):
                self.meter.count(name, reason)
                self.events.append({"event": name, "reason": reason})

    def dispatch(self, now: float) -> None:
        """Hand queued requests to workers that have room.

        Call this once all that has arrived is received, so that a cancel overtakes its request.
        """
        for pool, queue in list(self.queues.items()):
            if pool[0] == "job":
                self._dispatch_looks(queue, now)
            else:
                for worker in self.roster.workers.values():
                    registration = worker.registration
                    if pool_of(pool[0], registration.owner) == pool and not registration.leaving:
                        self._fill(pool, queue, worker, now)
            if not queue:
                del self.queues[pool]
            elif pool[1]:
                self._resize_pools(pool[1], now)

    def tick(self, now: float) -> None:
        """Do what time alone calls for: expire requests, settle recoveries and resize pools."""
        for pending in [pending for queue in self.queues.values() for pending in queue]:
            if not pending.request.deadline > now:
                self._drop(pending, _expired(pending), now)
            elif self.draining and self._has_no_client(pending, now):
                self._drop(pending, Unavailable("the cluster is shutting down"), now)
        for id, (_, recovery, since) in list(self._recoveries.items()):
            if id in self.requests:
                continue
            if recovery.sent < self._started and self.roster.never_took(recovery):
                lost = Unavailable("the broker died with the request, which was not started")
                self._answer(Failure.of(id, lost), b"", None, now)
            elif now - since > RECOVERY_GRACE:
                lost = Unavailable("the broker died with the request: outcome unknown", "unknown")
                self._answer(Failure.of(id, lost), b"", None, now)
        for owner in self.roster.supervisors:
            self._resize_pools(owner, now)

    def gone(self, peer: bytes, now: float, undelivered: Message | None = None) -> None:
        """Forget a peer that a send failed to reach, and fail the requests that it was working on.

        Those that never left the broker go back into their queue.
        """
        unsent = [undelivered, *(message for to, message, _ in self.outbox if to == peer)]
        if worker := self.roster.workers.pop(peer, None):
            self.outbox = deque(entry for entry in self.outbox if entry[0] != peer)
            for id, pending in worker.requests.items():
                if pending.request in unsent:
                    pending.worker = None
                    self._queue(pending)
                else:
                    text = f"the {worker.registration.role} worker died: outcome unknown"
                    self._answer(Failure.of(id, Unavailable(text, "unknown")), b"", pending, now)
        self.roster.supervisors = {
            owner: supervisor
            for owner, supervisor in self.roster.supervisors.items()
            if supervisor.peer != peer
        }

    def cannot_start(self, owner: str, children: list[ChildReport], now: float) -> None:
        """Fail the requests that wait for a worker which keeps dying before it can take one."""
        for child in children:
            if child.never_ran:
                error = Error(f"the {child.role} worker cannot start: {child.last_error}")
                for (service, client), queue in list(self.queues.items()):
                    if client == owner and (not owner or PRIVATE.get(service) == child.role):
                        for pending in list(queue):
                            self._drop(pending, error, now)

    def log_crashes(self, owner: str, crashes: list[Crash]) -> None:
        for crash in crashes:
            self.events.append({"event": "worker replaced", "client": owner, **asdict(crash)})

    def stop(self, id: str) -> bool:
        """Tell the worker that runs this command or job to stop it. Says whether there is one."""
        found = [
            w.peer for w in self.roster.workers.values() if any(r.ref == id for r in w.running)
        ]
        self.outbox.extend((peer, Stop(id), b"") for peer in found)
        self.events += [{"event": "cancel", "id": id}] * len(found)
        return bool(found)

    def holds_shared_requests(self) -> bool:
        """Whether anybody waits for the index worker."""
        return any(pending.request.service not in PRIVATE for pending in self.requests.values())

    def ping_waiters(self, now: float) -> None:
        """Tell those who wait for the index worker that it is slow, not stuck."""
        for pending in self.requests.values():
            if (
                pending.caller
                and pending.request.service not in PRIVATE
                and now - pending.arrived > 0.5
            ):
                self.outbox.append((pending.caller, Ping(), b""))

    def retire_all(self) -> None:
        """Tell every client's workers to exit, except those that hold jobs."""
        for owner, supervisor in self.roster.supervisors.items():
            self.outbox.append((supervisor.peer, SetPoolSize(dict.fromkeys(PRIVATE_ROLES, 0)), b""))
            for role in PRIVATE_ROLES:
                for worker in self.roster.serving(owner, role):
                    if not worker.registration.jobs:
                        self._retire(worker)

    def _enqueue(self, pending: PendingRequest, now: float) -> None:
        request = pending.request
        if request.service != "inspect" and request.owner:  # one who only watches has no name
            self.last_request = now
        if error := self._refusal(pending, now):
            assert pending.caller
            self.outbox.append((pending.caller, Failure.of(request.id, error), b""))
            self._record(pending, type(error).__name__, now)
        else:
            self.requests[request.id] = pending
            self._queue(pending)

    def _refusal(self, pending: PendingRequest, now: float) -> Error | None:
        request = pending.request
        if request.id in self.requests:
            return BadInput("a request with this id is in progress")
        if not request.deadline > now:
            return _expired(pending)
        if self.draining and not self._finishes_a_command(request):
            return Unavailable("the cluster is shutting down")
        queue = self.queues.get(pool_of(request.service, request.owner))
        if (queue and queue.depth(request.owner) >= MAX_QUEUED) or (
            self._queued_bytes + len(pending.body) > MAX_QUEUED_BYTES
        ):
            return Busy(f"busy: the {request.service} queue is full; the request was not started")
        return None

    def _has_no_client(self, pending: PendingRequest, now: float) -> bool:
        """Whether a request has long waited for the workers of a client that is not there."""
        request = pending.request
        absent = request.service in PRIVATE and request.owner not in self.roster.supervisors
        return absent and now - pending.arrived > RECOVERY_GRACE

    def _finishes_a_command(self, request: Request) -> bool:
        return request.service == "inspect" or (
            request.service not in PRIVATE
            and any(
                (PRIVATE.get(pending.request.service), pending.request.owner)
                == ("exec", request.owner)
                for pending in self.requests.values()
            )
        )

    def _queue(self, pending: PendingRequest) -> None:
        pool = pool_of(pending.request.service, pending.request.owner)
        self.queues.setdefault(pool, FairQueue()).add(pending)
        self._queued_bytes += len(pending.body)

    def _drop(self, pending: PendingRequest, error: Error, now: float) -> None:
        self.queues[pool_of(pending.request.service, pending.request.owner)].remove(pending)
        self._queued_bytes -= len(pending.body)
        self._answer(Failure.of(pending.request.id, error), b"", pending, now)

    def _fill(self, pool: Pool, queue: FairQueue, worker: WorkerRecord, now: float) -> None:
        """Give a worker queued requests until its slots are full."""
        service, owner = pool
        held = [j.request.owner for j in worker.requests.values() if j.request.service == service]
        slots = worker.registration.slots.get(service, 0)

        def eligible(client: str) -> bool:
            # The last slot of a shared worker is kept for a client that has none.
            return bool(owner) or len(held) < slots - 1 or client not in held

        while len(held) < slots and queue and self._has_room(pool):
            if (pending := queue.take(eligible)) is None:
                return
            self._queued_bytes -= len(pending.body)
            if not pending.request.deadline > now:
                self._answer(Failure.of(pending.request.id, _expired(pending)), b"", pending, now)
                continue
            held.append(pending.request.owner)
            self._hand_to(worker, pending, now)

    def _dispatch_looks(self, queue: FairQueue, now: float) -> None:
        """Give each request about a job to the worker that holds the job."""
        for pending in list(queue):
            owner, job = pending.request.owner, pending.request.job
            if worker := self.roster.holder_of(owner, job):
                if worker.slots_used("job") < worker.registration.slots.get("job", 0):
                    queue.remove(pending)
                    self._queued_bytes -= len(pending.body)
                    self._hand_to(worker, pending, now)
            elif self.roster.knows_all_workers(owner):
                gone = NotFound(
                    f"job {job} is over, and how it ended is lost; ctx_read has its output"
                )
                self._drop(pending, gone, now)

    def _hand_to(self, worker: WorkerRecord, pending: PendingRequest, now: float) -> None:
        pending.worker, pending.dispatched = worker.peer, now
        worker.requests[pending.request.id] = pending
        self.outbox.append((worker.peer, pending.request, pending.body))

    def _has_room(self, pool: Pool) -> bool:
        if pool[0] != "exec":
            return True
        busy = sum(worker.slots_used("exec") for worker in self.roster.serving(pool[1], "exec"))
        return busy < self.roster.ceiling_of(pool[1], "exec")

    def _answer(
        self, answer: Reply | Failure, body: bytes, pending: PendingRequest | None, now: float
    ) -> None:
        """Send an answer to whoever waits for it, or keep it for a caller that may yet ask."""
        recoverer, *_ = self._recoveries.pop(answer.id, (None,))
        if caller := recoverer or (pending and pending.caller):
            self.outbox.append((caller, answer, body))
        else:
            self._undelivered[answer.id] = answer, body
            if len(self._undelivered) > _UNDELIVERED:
                del self._undelivered[next(iter(self._undelivered))]
        if pending:
            del self.requests[answer.id]
            self._record(pending, answer.kind if isinstance(answer, Failure) else "ok", now)

    def _record(self, pending: PendingRequest, result: str, now: float) -> None:
        request, took = pending.request, now - pending.arrived
        if request.service != "inspect":
            self.meter.observe(request.service, result, took)
            self.events.append(
                {"event": "request", "id": request.id, "service": request.service}
                | {"client": request.owner, "result": result, "ms": round(took * 1000, 1)}
            )

    def _resize_pools(self, owner: str, now: float) -> None:
        """Retire spare workers, and tell the supervisor how many to keep running."""
        if (supervisor := self.roster.supervisors.get(owner)) is None:
            return
        depths: dict[str, int] = {
            service: len(q) for (service, client), q in self.queues.items() if client == owner
        }
        wanted, spare = self.roster.pool_sizes(supervisor, depths, now)
        if wanted != supervisor.wanted:
            supervisor.wanted = wanted
            self.outbox.append((supervisor.peer, SetPoolSize(wanted), b""))
        for worker in spare:
            self._retire(worker)

    def _retire(self, worker: WorkerRecord) -> None:
        del self.roster.workers[worker.peer]
        self.outbox.append((worker.peer, Retire(), b""))


def _expired(pending: PendingRequest) -> DeadlineExceeded:
    queue = pending.request.service
    return DeadlineExceeded(
        f"the deadline passed in the {queue} queue; the request was not started"
    )
