"""The workers and supervisors that the broker knows, and how many workers each client needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ctxkeep.broker.queues import PendingRequest
from ctxkeep.common.wire.envelope import (
    PRIVATE,
    PRIVATE_ROLES,
    JobReport,
    RecoverRequest,
    Register,
    Role,
    SupervisorReport,
)

IDLE_WORKER = 60.0


@dataclass(slots=True)
class WorkerRecord:
    """A connected worker, and the requests that it is working on."""

    peer: bytes
    registration: Register
    idle_since: float
    requests: dict[str, PendingRequest] = field(default_factory=dict)

    @property
    def running(self) -> list[JobReport]:
        """Its command, if it has reported one, and its jobs that have not ended."""
        reports = self.registration.command, *self.registration.jobs
        return [report for report in reports if report and report.running]

    def slots_used(self, service: str) -> int:
        return sum(pending.request.service == service for pending in self.requests.values())


@dataclass(slots=True)
class SupervisorRecord:
    """One client's supervisor, with its latest report and the pool sizes that it was given."""

    peer: bytes
    report: SupervisorReport
    heard: float
    wanted: dict[Role, int] = field(default_factory=dict)


class Roster:
    """Every connected worker and supervisor."""

    def __init__(self) -> None:
        self.workers: dict[bytes, WorkerRecord] = {}
        self.supervisors: dict[str, SupervisorRecord] = {}  # by client
        self.ceiling: int | None = None  # over every client's own

    def of(self, owner: str, role: str) -> list[WorkerRecord]:
        """A client's workers of one role."""
        return [
            worker
            for worker in self.workers.values()
            if worker.registration.owner == owner and worker.registration.role == role
        ]

    def serving(self, owner: str, role: str) -> list[WorkerRecord]:
        """A client's workers of one role that take requests."""
        return [worker for worker in self.of(owner, role) if not worker.registration.leaving]

    def holder_of(self, owner: str, job: str) -> WorkerRecord | None:
        """The worker that holds one of a client's jobs."""
        workers = self.of(owner, "exec")
        return next((w for w in workers if any(j.ref == job for j in w.registration.jobs)), None)

    def knows_all_workers(self, owner: str) -> bool:
        """Whether each exec worker that the client's supervisor has is connected."""
        if (supervisor := self.supervisors.get(owner)) is None:
            return False
        connected = {worker.registration.pid for worker in self.of(owner, "exec")}
        return all(c.pid in connected for c in supervisor.report.children if c.role == "exec")

    def ceiling_of(self, owner: str, role: str) -> int:
        """How many workers of one role may serve a client at once."""
        if role != "exec":
            return 1
        supervisor = self.supervisors.get(owner)
        return self.ceiling or (supervisor.report.ceiling if supervisor else 1)

    def pool_sizes(
        self, supervisor: SupervisorRecord, queued: Mapping[str, int], now: float
    ) -> tuple[dict[Role, int], list[WorkerRecord]]:
        """How many processes of each role to keep running, and which workers to retire."""
        owner, spare = supervisor.report.owner, []
        wanted: dict[Role, int] = {}
        for role in PRIVATE_ROLES:
            serving, ceiling = self.serving(owner, role), self.ceiling_of(owner, role)
            idle = [worker for worker in serving if not worker.slots_used(role)]
            used = supervisor.wanted.get(role) or any(
                c.role == role for c in supervisor.report.children
            )
            demand = len(serving) - len(idle) + queued.get(role, 0)
            needed = min(ceiling, max(demand, 1 if used else 0))
            size = len(serving)
            for worker in reversed(idle):
                enough = needed if now - worker.idle_since > IDLE_WORKER else ceiling
                if size > enough and not (worker.registration.jobs or worker.requests):
                    spare.append(worker)
                    size -= 1
            leaving = len(self.of(owner, role)) - len(serving)
            wanted[role] = max(needed, min(size, ceiling)) + leaving
        return wanted, spare

    def never_took(self, recovery: RecoverRequest) -> bool:
        """Whether it is certain that no worker took a request from the broker before this one.

        It is when every worker that could have is still alive, has left that broker for this one,
        and remembers back to when the request was sent.
        """
        supervisor = self.supervisors.get(recovery.owner)
        if supervisor is None or not supervisor.report.last_exit < recovery.sent:
            return False
        role = PRIVATE.get(recovery.service, "")
        registrations = {w.registration.pid: w.registration for w in self.of(recovery.owner, role)}
        return all(
            (registration := registrations.get(child.pid or 0))
            and registration.remembers_since < recovery.sent
            and recovery.id
            not in [*registration.answered, *(request.id for request in registration.running)]
            for child in supervisor.report.children
            if child.role == role
        )
