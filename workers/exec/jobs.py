"""The jobs that one worker holds."""

import threading
from collections.abc import Callable

from msgspec.structs import replace

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import NotFound
from ctxkeep.common.transport.call import OnProgress
from ctxkeep.common.wire.envelope import JobReport
from ctxkeep.common.wire.exec import GRACE, LookAtJob, Result
from ctxkeep.workers.exec.job import RunningJob

_UNSEEN_ENDS = 64  # of jobs that have ended and were not looked at, the latest so many are held


class Jobs:
    """Holds each job until its client has seen its end, and tells `on_change` of each change."""

    def __init__(self, on_change: Callable[[list[JobReport]], None], progress: OnProgress) -> None:
        self._on_change, self._progress = on_change, progress
        self._jobs: dict[str, RunningJob] = {}
        self._lock = threading.RLock()

    def start(self, job: RunningJob, deadline: Deadline) -> None:
        with self._lock:
            self._jobs[job.ref] = job
            self._report()
        job.start(self._report, deadline)

    def look(self, request: LookAtJob, deadline: Deadline) -> Result:
        if (job := self._jobs.get(request.ref)) is None:
            raise NotFound(f"job {request.ref} is over; ctx_read has its output")
        return job.look(request, deadline, self._progress)

    def drop(self, ref: str) -> None:
        with self._lock:
            self._jobs.pop(ref, None)
            self._report()

    def stop(self, ref: str) -> None:
        """Begin to stop a job, at the word of `ctxkeep cancel`."""
        if job := self._jobs.get(ref):
            job.stop(by_hand=True)

    def stop_all(self) -> None:
        """Stop every job, and store the last of its output."""
        jobs, deadline = list(self._jobs.values()), Deadline.after(GRACE + 1.5)
        for job in jobs:
            job.stop()
        for job in jobs:
            job.ended.wait(max(0, deadline.left))
        for job in jobs:
            job.store(deadline)

    def _report(self) -> None:
        with self._lock:
            ended = [ref for ref, job in self._jobs.items() if job.ended.is_set()]
            for ref in ended[:-_UNSEEN_ENDS]:
                del self._jobs[ref]
            jobs = self._jobs.values()
            self._on_change([replace(job.report, running=not job.ended.is_set()) for job in jobs])
