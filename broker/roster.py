"""The workers and supervisors that the broker knows, and how many workers each client needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ctxkeep.broker.queues import Job
from ctxkeep.common.wire.envelope import PRIVATE, Claim, Offer, Report, Role, Service

IDLE_WORKER = 60.0


@dataclass(slots=True)
class Member:
    peer: bytes
    offer: Offer
    idle_since: float
    jobs: dict[str, Job] = field(default_factory=dict)


@dataclass(slots=True)
class Crew:
    """One client's supervisor."""

    peer: bytes
    report: Report
    heard: float
    wanted: dict[Role, int] = field(default_factory=dict)


class Roster:
    def __init__(self) -> None:
        self.workers: dict[bytes, Member] = {}
        self.crews: dict[str, Crew] = {}  # by client
        self.ceiling: int | None = None  # over every client's own

    def of(self, owner: str, role: str) -> list[Member]:
        return [m for m in self.workers.values() if m.offer.owner == owner and m.offer.role == role]

    def serving(self, owner: str, role: str) -> list[Member]:
        return [member for member in self.of(owner, role) if not member.offer.keeping]

    def ceiling_of(self, owner: str, role: str) -> int:
        crew = self.crews.get(owner)
        return 1 if role != "exec" else self.ceiling or (crew.report.ceiling if crew else 1)

    def staffing(
        self, crew: Crew, queued: Mapping[Service, int], now: float
    ) -> tuple[dict[Role, int], list[Member]]:
        """How many processes of each role to keep running, and which workers to retire."""
        owner, spare = crew.report.owner, []
        wanted: dict[Role, int] = {}
        for role in PRIVATE:
            serving, ceiling = self.serving(owner, role), self.ceiling_of(owner, role)
            idle = [member for member in serving if not member.jobs]
            used = crew.wanted.get(role) or any(c.role == role for c in crew.report.children)
            demand = len(serving) - len(idle) + queued.get(role, 0)
            needed = min(ceiling, max(demand, 1 if used else 0))
            size = len(serving)
            for member in reversed(idle):
                if size > (needed if now - member.idle_since > IDLE_WORKER else ceiling):
                    spare.append(member)
                    size -= 1
            keeping = len(self.of(owner, role)) - len(serving)
            wanted[role] = max(needed, min(size, ceiling)) + keeping
        return wanted, spare

    def never_took(self, claim: Claim) -> bool:
        """Whether it is certain that no worker took a request from the broker before this one.

        It is when every worker that could have is still alive, has left that broker for this one,
        and remembers back to when the request was sent.
        """
        crew = self.crews.get(claim.owner)
        if crew is None or not crew.report.whole_since < claim.sent:
            return False
        offers = {m.offer.pid: m.offer for m in self.of(claim.owner, claim.service)}
        return all(
            (offer := offers.get(child.pid or 0))
            and offer.remembers_since < claim.sent
            and claim.id not in [*offer.answered, *(request.id for request in offer.holding)]
            for child in crew.report.children
            if child.role == claim.service
        )
