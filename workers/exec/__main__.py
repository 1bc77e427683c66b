"""The exec worker: runs one client's commands, one at a time, and holds its jobs.

It is a process of its own so that it can adopt, and end, everything that a command starts.
"""

from ctxkeep.common import system
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.processes.worker import Worker
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire.envelope import JobReport
from ctxkeep.common.wire.exec import DropJob, LookAtJob, Result, RunCommand
from ctxkeep.workers.exec.jobs import Jobs
from ctxkeep.workers.exec.runner import Runner

_LOOKS = 64  # at jobs, at once


def handle(request: RunCommand | LookAtJob | DropJob, deadline: Deadline) -> Result | None:
    if isinstance(request, DropJob):
        jobs.drop(request.ref)
        return None
    if isinstance(request, LookAtJob):
        return jobs.look(request, deadline)
    return runner.run(request, deadline)


def report_jobs(reports: list[JobReport]) -> None:
    worker.jobs = reports


def report_command(report: JobReport | None) -> None:
    worker.command = report


def stop(ref: str) -> None:
    runner.stop(ref)
    jobs.stop(ref)


def finish() -> None:
    runner.kill()
    jobs.stop_all()


system.adopt_orphans()
worker = Worker("exec", {"exec": 1, "job": _LOOKS}, RunCommand | LookAtJob | DropJob)
jobs = Jobs(report_jobs, worker.report_progress)
runner = Runner(Caller(worker.folder, worker.owner), jobs, worker.report_progress, report_command)
worker.stop = stop
worker.serve(handle, finish)
