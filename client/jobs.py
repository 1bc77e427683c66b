"""A client's jobs: commands that go on after their reply."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from ctxkeep import checks
from ctxkeep.common.deadline import DEFAULT_DEADLINE, Deadline, seconds
from ctxkeep.common.errors import Busy, NotFound
from ctxkeep.common.transport.call import OnProgress
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire.control import GetStatus
from ctxkeep.common.wire.exec import MAX_JOBS, DropJob, LookAtJob, Result
from ctxkeep.common.wire.status import Status

_REMEMBERED = 1000
_LONGEST_PATTERN = 1000


class Job:
    """A running command. Both calls return what `Client.exec` does, for the new output."""

    def __init__(self, jobs: "JobList", ref: str) -> None:
        self.ref, self._jobs = ref, jobs

    def __repr__(self) -> str:
        return f"Job({self.ref!r})"

    def wait(
        self,
        until: str | None = None,
        timeout: float = 30,
        *,
        progress: OnProgress | None = None,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Result:
        """Wait for the job to end, or for a new line that matches `until` as `grep` would.

        When the time is up the job goes on, and the result's `ending` is "running". If the command
        fails and leaves processes behind, the first wait ends then, and `.job` is still set.
        """
        if timeout != 0:
            seconds("timeout", timeout)
        until = checks.text("until", "" if until is None else until, _LONGEST_PATTERN)
        request = LookAtJob(self.ref, timeout, until, stop=False, progress=progress is not None)
        allowed = DEFAULT_DEADLINE + timeout / 0.9 if deadline is None else deadline
        return self._jobs.look(request, Deadline.after(allowed, cancel), progress)

    def stop(
        self, *, deadline: float | None = None, cancel: threading.Event | None = None
    ) -> Result:
        """End the job's processes: by asking first, and then by force."""
        request = LookAtJob(self.ref, 0, "", stop=True, progress=False)
        return self._jobs.look(request, Deadline.after(deadline, cancel), None)


class JobList:
    """The jobs that a client has been told of, and the limit on their number."""

    def __init__(self, cluster: Caller) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self._running: set[str] = set()  # as far as is known here
        self._starting = 0
        self._ends: dict[str, Result | None] = {}  # of each job, once a look has shown it
        self._namespaces: dict[str, str | None] = {}  # of each job
        self._looks = itertools.count(1)
        self._missed: dict[str, tuple[int, ...]] = {}  # by job: the looks that got no reply

    def get(self, ref: str, namespace: str | None) -> Job:
        if ref not in self._ends or self._namespaces.get(ref) != namespace:
            raise NotFound(f"ref {ref!r} is no job of this client; ctx_read reads any stored text")
        return Job(self, ref)

    def has_room(self, deadline: Deadline) -> bool:
        """Whether one more job may run. The broker is asked only when it seems not."""
        if len(self._running) + self._starting >= MAX_JOBS:
            known = set(self._running)
            jobs = self._cluster.call(GetStatus(), Status, deadline).jobs
            self._running -= known - {job.ref for job in jobs}
        return len(self._running) + self._starting < MAX_JOBS

    @contextmanager
    def reserving(self, deadline: Deadline) -> Iterator[None]:
        """Hold a place for a job while it starts, or raise Busy."""
        with self._lock:
            if not self.has_room(deadline):
                raise Busy(f"{MAX_JOBS} jobs are running, which is the limit; stop one first")
            self._starting += 1
        try:
            yield
        finally:
            with self._lock:
                self._starting -= 1

    def add(self, ref: str, namespace: str | None) -> None:
        with self._lock:
            self._running.add(ref)
            self._ends[ref], self._namespaces[ref] = None, namespace
            if len(self._ends) > _REMEMBERED:
                oldest = next(ref for ref in self._ends if ref not in self._running)
                del self._ends[oldest], self._namespaces[oldest]

    def look(self, request: LookAtJob, deadline: Deadline, progress: OnProgress | None) -> Result:
        """Ask the job's worker. After the job's end has been shown, only that is repeated."""
        if end := self._ends.get(request.ref):
            return end
        with self._lock:
            request.number, request.missed = next(self._looks), self._missed.pop(request.ref, ())
        try:
            result = self._cluster.call(request, Result, deadline, progress)
        except BaseException:  # the worker may have taken output for this look all the same
            with self._lock:
                missed = *self._missed.get(request.ref, ()), *request.missed, request.number
                self._missed[request.ref] = missed[-_REMEMBERED:]
            raise
        if not result.job:
            self._cluster.begin(DropJob(request.ref), Deadline.after(None)).close()
            self._running.discard(request.ref)
            last_line = result.text.rpartition("\n")[2]
            self._ends[request.ref] = replace(result, text=last_line, truncated=False)
        return result
