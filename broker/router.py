"""The broker's decisions, as a state machine that is handed the time and touches no socket.

Messages to send pile up in `outbox`, and things worth logging in `events`.
"""

from collections import deque

from ctxkeep.broker.meter import Meter
from ctxkeep.broker.queues import FairQueue, Job
from ctxkeep.broker.roster import Crew, Member, Roster
from ctxkeep.common.errors import BadInput, Busy, Cancelled, DeadlineExceeded, Error, Unavailable
from ctxkeep.common.wire.envelope import (
    PRIVATE,
    Cancel,
    ChildReport,
    Claim,
    Count,
    Failure,
    Keep,
    Message,
    Offer,
    Ping,
    Reply,
    Report,
    Request,
    Retire,
    Service,
    Want,
)

MAX_QUEUED = 512  # for each client and service
MAX_QUEUED_BYTES = 128 << 20
CLAIM_GRACE = 5.0  # time for the worker of a claimed request to find this broker
_UNCLAIMED = 4096

Pool = tuple[Service, str]


def pool_of(service: Service, owner: str) -> Pool:
    return service, owner if service in PRIVATE else ""


class Router:
    def __init__(self, now: float) -> None:
        self.outbox: deque[tuple[bytes, Message, bytes]] = deque()
        self.events: list[dict[str, object]] = []
        self.meter = Meter()
        self.jobs: dict[str, Job] = {}
        self.queues: dict[Pool, FairQueue] = {}
        self.roster = Roster()
        self.draining = False
        self._started = self.last_request = now
        self._queued_bytes = 0
        self._claims: dict[str, tuple[bytes, Claim, float]] = {}
        self._unclaimed: dict[str, tuple[Reply | Failure, bytes]] = {}

    def receive(self, peer: bytes, message: Message, body: bytes, now: float) -> None:
        member = self.roster.workers.get(peer)
        match message:
            case Request():
                self._enqueue(Job(message, body, peer, now), now)
            case Reply() | Failure() if member:
                member.idle_since = now
                self._answer(message, body, member.jobs.pop(message.id, None), now)
            case Cancel(id) if job := self.jobs.get(id):
                if job.worker:
                    self.outbox.append((job.worker, message, b""))
                else:
                    self._drop(job, Cancelled("cancelled in the queue"), now)
            case Claim(id) if id in self._unclaimed:
                self.outbox.append((peer, *self._unclaimed.pop(id)))
            case Claim(id):
                self._claims[id] = peer, message, now
            case Offer() if not member:
                member = self.roster.workers[peer] = Member(peer, message, now)
                for request in message.holding:
                    if request.id not in self.jobs:
                        job = Job(request, b"", None, now, peer, now)
                        self.jobs[request.id] = member.jobs[request.id] = job
            case Keep(keeping) if member:
                member.offer.keeping, member.idle_since = keeping, now
                self._staff(member.offer.owner, now)
            case Report(owner):
                crew = self.roster.crews.get(owner)
                wanted = crew.wanted if crew and crew.peer == peer else {}
                self.roster.crews[owner] = Crew(peer, message, now, wanted)
                self.cannot_start(owner, message.children, now)
                self._staff(owner, now)
            case Count(name, reason):
                self.meter.count(name, reason)

    def dispatch(self, now: float) -> None:
        """Call once all that has arrived is received, so that a cancel overtakes its request."""
        for pool, queue in list(self.queues.items()):
            for member in self.roster.workers.values():
                if pool_of(pool[0], member.offer.owner) == pool and not member.offer.keeping:
                    self._fill(pool, queue, member, now)
            if not queue:
                del self.queues[pool]
            elif pool[1]:
                self._staff(pool[1], now)

    def tick(self, now: float) -> None:
        for job in [job for queue in self.queues.values() for job in queue]:
            if not job.request.deadline > now:
                self._drop(job, _expired(job), now)
        for id, (_, claim, since) in list(self._claims.items()):
            if id in self.jobs:
                continue
            if claim.sent < self._started and self.roster.never_took(claim):
                lost = Unavailable("the broker died with the request, which was not started")
                self._answer(Failure.of(id, lost), b"", None, now)
            elif now - since > CLAIM_GRACE:
                lost = Unavailable("the broker died with the request: outcome unknown", "unknown")
                self._answer(Failure.of(id, lost), b"", None, now)
        for owner in self.roster.crews:
            self._staff(owner, now)

    def gone(self, peer: bytes, now: float, undelivered: Message | None = None) -> None:
        """A send to `peer` failed. Requests that never left can wait for another worker."""
        unsent = [undelivered, *(message for to, message, _ in self.outbox if to == peer)]
        if member := self.roster.workers.pop(peer, None):
            self.outbox = deque(entry for entry in self.outbox if entry[0] != peer)
            for id, job in member.jobs.items():
                if job.request in unsent:
                    job.worker = None
                    self._queue(job)
                else:
                    text = f"the {member.offer.role} worker died: outcome unknown"
                    self._answer(Failure.of(id, Unavailable(text, "unknown")), b"", job, now)
        self.roster.crews = {
            owner: crew for owner, crew in self.roster.crews.items() if crew.peer != peer
        }

    def cannot_start(self, owner: str, children: list[ChildReport], now: float) -> None:
        """Requests do not wait for a worker that keeps dying before it can take one."""
        for child in children:
            if child.never_ran:
                error = Error(f"the {child.role} worker cannot start: {child.last_error}")
                for (service, client), queue in list(self.queues.items()):
                    if client == owner and (not owner or service == child.role):
                        for job in list(queue):
                            self._drop(job, error, now)

    def reassure(self, now: float) -> None:
        """Tell those who wait for the index worker that it is slow, not stuck."""
        for job in self.jobs.values():
            if job.caller and job.request.service not in PRIVATE and now - job.arrived > 0.5:
                self.outbox.append((job.caller, Ping(), b""))

    def retire_all(self) -> None:
        for owner, crew in self.roster.crews.items():
            self.outbox.append((crew.peer, Want(dict.fromkeys(PRIVATE, 0)), b""))
            for role in PRIVATE:
                for member in self.roster.serving(owner, role):
                    self._retire(member)

    def _enqueue(self, job: Job, now: float) -> None:
        request = job.request
        if request.service != "inspect":
            self.last_request = now
        if error := self._refusal(job, now):
            assert job.caller
            self.outbox.append((job.caller, Failure.of(request.id, error), b""))
            self._record(job, type(error).__name__, now)
        else:
            self.jobs[request.id] = job
            self._queue(job)

    def _refusal(self, job: Job, now: float) -> Error | None:
        request = job.request
        if request.id in self.jobs:
            return BadInput("a request with this id is in progress")
        if not request.deadline > now:
            return _expired(job)
        if self.draining and not self._finishes_a_command(request):
            return Unavailable("the cluster is shutting down")
        queue = self.queues.get(pool_of(request.service, request.owner))
        if (queue and queue.depth(request.owner) >= MAX_QUEUED) or (
            self._queued_bytes + len(job.body) > MAX_QUEUED_BYTES
        ):
            return Busy(f"busy: the {request.service} queue is full; the request was not started")
        return None

    def _finishes_a_command(self, request: Request) -> bool:
        return request.service == "inspect" or (
            request.service not in PRIVATE
            and any(
                (job.request.service, job.request.owner) == ("exec", request.owner)
                for job in self.jobs.values()
            )
        )

    def _queue(self, job: Job) -> None:
        pool = pool_of(job.request.service, job.request.owner)
        self.queues.setdefault(pool, FairQueue()).add(job)
        self._queued_bytes += len(job.body)

    def _drop(self, job: Job, error: Error, now: float) -> None:
        self.queues[pool_of(job.request.service, job.request.owner)].remove(job)
        self._queued_bytes -= len(job.body)
        self._answer(Failure.of(job.request.id, error), b"", job, now)

    def _fill(self, pool: Pool, queue: FairQueue, member: Member, now: float) -> None:
        service, owner = pool
        held = [j.request.owner for j in member.jobs.values() if j.request.service == service]
        slots = member.offer.slots.get(service, 0)

        def eligible(client: str) -> bool:
            # The last slot of a shared worker is kept for a client that has none.
            return bool(owner) or len(held) < slots - 1 or client not in held

        while len(held) < slots and queue and self._has_room(pool):
            if (job := queue.take(eligible)) is None:
                return
            self._queued_bytes -= len(job.body)
            if not job.request.deadline > now:
                self._answer(Failure.of(job.request.id, _expired(job)), b"", job, now)
                continue
            job.worker, job.dispatched = member.peer, now
            member.jobs[job.request.id] = job
            held.append(job.request.owner)
            self.outbox.append((member.peer, job.request, job.body))

    def _has_room(self, pool: Pool) -> bool:
        if pool[0] != "exec":
            return True
        busy = sum(bool(member.jobs) for member in self.roster.serving(pool[1], "exec"))
        return busy < self.roster.ceiling_of(pool[1], "exec")

    def _answer(self, answer: Reply | Failure, body: bytes, job: Job | None, now: float) -> None:
        claimant, *_ = self._claims.pop(answer.id, (None,))
        if caller := claimant or (job and job.caller):
            self.outbox.append((caller, answer, body))
        else:
            self._unclaimed[answer.id] = answer, body
            if len(self._unclaimed) > _UNCLAIMED:
                del self._unclaimed[next(iter(self._unclaimed))]
        if job:
            del self.jobs[answer.id]
            self._record(job, answer.kind if isinstance(answer, Failure) else "ok", now)

    def _record(self, job: Job, result: str, now: float) -> None:
        request, took = job.request, now - job.arrived
        if request.service != "inspect":
            self.meter.observe(request.service, result, took)
            self.events.append(
                {"event": "request", "id": request.id, "service": request.service}
                | {"client": request.owner, "result": result, "ms": round(took * 1000, 1)}
            )

    def _staff(self, owner: str, now: float) -> None:
        """Retire spare workers, and tell the supervisor how many to keep running."""
        if (crew := self.roster.crews.get(owner)) is None:
            return
        depths = {
            service: len(q) for (service, client), q in self.queues.items() if client == owner
        }
        wanted, spare = self.roster.staffing(crew, depths, now)
        if wanted != crew.wanted:
            crew.wanted = wanted
            self.outbox.append((crew.peer, Want(wanted), b""))
        for member in spare:
            self._retire(member)

    def _retire(self, member: Member) -> None:
        del self.roster.workers[member.peer]
        self.outbox.append((member.peer, Retire(), b""))


def _expired(job: Job) -> DeadlineExceeded:
    queue = job.request.service
    return DeadlineExceeded(
        f"the deadline passed in the {queue} queue; the request was not started"
    )
