"""Describes the cluster's processes and queues, and decides what counts as a problem."""

from ctxkeep.broker.roster import WorkerRecord
from ctxkeep.broker.router import Router
from ctxkeep.common.processes.child import SUSPECT
from ctxkeep.common.wire.envelope import ChildReport
from ctxkeep.common.wire.status import CommandStatus, JobStatus, ProcessStatus, QueueStatus, Status


def survey(router: Router, broker: ProcessStatus, index: list[ChildReport], now: float) -> Status:
    """The broker's part of the status. The client adds memory and the store's figures."""
    status = Status(
        ceiling=router.roster.ceiling,
        processes=[broker],
        queues={service: QueueStatus() for service in ("exec", "screener", "read", "write")},
        latency=router.meter.latencies(),
        counters=router.meter.counters(),
    )
    workers = {worker.registration.pid: worker for worker in router.roster.workers.values()}

    def add(child: ChildReport, client: str, report_age: float) -> None:
        process = ProcessStatus(
            child.role, child.pid, child.state, client, child.uptime + report_age
        )
        process.restarts, process.heartbeat_age = child.restarts, child.heartbeat_age + report_age
        worker = workers.get(child.pid or 0)
        if worker and worker.requests:
            process.job_age = now - min(pending.dispatched for pending in worker.requests.values())
        if child.state in ("running", "starting"):
            process.state = _activity(worker)
        else:
            why = f": {child.last_error}" if child.last_error else ""
            verb = "is hung" if child.state == "hung" else "is in a crash loop"
            status.problems.append(f"the {child.role} worker {verb}{why}")
        status.processes.append(process)

    for child in index:
        add(child, "", 0)
    for owner, supervisor in router.roster.supervisors.items():
        age, report = now - supervisor.heard, supervisor.report
        state = "hung" if age > SUSPECT else "running"
        if state == "hung":
            status.problems.append(f"the supervisor of client {owner} is hung")
        uptime = now - report.started
        status.processes.append(
            ProcessStatus("supervisor", report.pid, state, owner, uptime, report.restarts, age)
        )
        for child in report.children:
            add(child, owner, age)
    status.jobs = [
        JobStatus(job.ref, worker.registration.owner, job.pid, now - job.started)
        for worker in workers.values()
        for job in worker.registration.jobs
        if job.running
    ]
    status.commands = [
        CommandStatus(
            report.ref,
            report.program,
            report.project,
            report.caller,
            now - report.started,
            is_job=report is not worker.registration.command,
        )
        for worker in workers.values()
        for report in worker.running
    ]
    status.commands.sort(key=lambda command: -command.age)
    for (service, _), waiting in router.queues.items():
        if queue := status.queues.get(service):
            queue.depth += len(waiting)
            queue.oldest_wait = max(
                [queue.oldest_wait, *(now - pending.arrived for pending in waiting)]
            )
    if router.draining:
        broker.state = "draining"
        status.problems.append("the cluster is shutting down")
    return status


def _activity(worker: WorkerRecord | None) -> str:
    """What a sound worker is doing. It has no record until it has connected."""
    if worker is None:
        return "starting"
    if worker.requests:
        return "busy"
    return "keeping" if any(job.running for job in worker.registration.jobs) else "idle"
