"""Waiting requests, taken from each client in turn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ctxkeep.common.wire.envelope import Request


@dataclass(slots=True)
class Job:
    request: Request
    body: bytes
    caller: bytes | None  # None while a job from an earlier broker is unclaimed
    arrived: float
    worker: bytes | None = None
    dispatched: float = 0.0


class FairQueue:
    def __init__(self) -> None:
        self._by_owner: dict[str, dict[str, Job]] = {}  # both in the order of their turn

    def __len__(self) -> int:
        return sum(map(len, self._by_owner.values()))

    def __iter__(self) -> Iterator[Job]:
        return (job for jobs in self._by_owner.values() for job in jobs.values())

    def depth(self, owner: str) -> int:
        return len(self._by_owner.get(owner, ()))

    def add(self, job: Job) -> None:
        self._by_owner.setdefault(job.request.owner, {})[job.request.id] = job

    def remove(self, job: Job) -> None:
        jobs = self._by_owner[job.request.owner]
        del jobs[job.request.id]
        if not jobs:
            del self._by_owner[job.request.owner]

    def take(self, eligible: Callable[[str], bool]) -> Job | None:
        owner = next(filter(eligible, self._by_owner), None)
        if owner is None:
            return None
        jobs = self._by_owner.pop(owner)
        job = jobs.pop(next(iter(jobs)))
        if jobs:
            self._by_owner[owner] = jobs
        return job
