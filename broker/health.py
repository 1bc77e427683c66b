"""What `status` shows, and what counts as a problem. Times are in seconds."""

from msgspec import Struct

from ctxkeep.broker.meter import Latency
from ctxkeep.broker.router import Router
from ctxkeep.common.processes.children import SUSPECT
from ctxkeep.common.wire.envelope import ChildReport


class Process(Struct):
    role: str
    pid: int | None  # None between the attempts of a crash loop
    state: str
    client: str = ""
    uptime: float = 0
    restarts: int = 0
    heartbeat_age: float = 0
    job_age: float | None = None
    memory: int | None = None  # resident bytes


class Queue(Struct):
    depth: int = 0
    oldest_wait: float = 0


class Status(Struct):
    healthy: bool = False
    problems: list[str] = []
    store: str = ""
    store_bytes: int = 0
    backlog: int | None = None  # characters stored and not yet indexed
    ceiling: int | None = None  # as set by `scale`
    processes: list[Process] = []
    queues: dict[str, Queue] = {}
    latency: dict[str, Latency] = {}
    counters: dict[str, dict[str, int]] = {}


def survey(router: Router, broker: Process, index: list[ChildReport], now: float) -> Status:
    """The broker's part of the status. The client adds memory and the store's figures."""
    status = Status(
        ceiling=router.roster.ceiling,
        processes=[broker],
        queues={service: Queue() for service in ("exec", "screener", "read", "write")},
        latency=router.meter.latencies(),
        counters=router.meter.counters(),
    )
    members = {member.offer.pid: member for member in router.roster.workers.values()}

    def add(child: ChildReport, client: str, report_age: float) -> None:
        process = Process(child.role, child.pid, child.state, client, child.uptime + report_age)
        process.restarts, process.heartbeat_age = child.restarts, child.heartbeat_age + report_age
        member = members.get(child.pid or 0)
        if member and member.jobs:
            process.job_age = now - min(job.dispatched for job in member.jobs.values())
        if child.state in ("running", "starting"):
            if member is None:
                process.state = "starting"
            else:
                process.state = (
                    "busy" if member.jobs else "keeping" if member.offer.keeping else "idle"
                )
        else:
            why = f": {child.last_error}" if child.last_error else ""
            verb = "is hung" if child.state == "hung" else "is in a crash loop"
            status.problems.append(f"the {child.role} worker {verb}{why}")
        status.processes.append(process)

    for child in index:
        add(child, "", 0)
    for owner, crew in router.roster.crews.items():
        age, report = now - crew.heard, crew.report
        state = "hung" if age > SUSPECT else "running"
        if state == "hung":
            status.problems.append(f"the supervisor of client {owner} is hung")
        uptime = now - report.started
        status.processes.append(
            Process("supervisor", report.pid, state, owner, uptime, report.restarts, age)
        )
        for child in report.children:
            add(child, owner, age)
    for (service, _), waiting in router.queues.items():
        if queue := status.queues.get(service):
            queue.depth += len(waiting)
            queue.oldest_wait = max([queue.oldest_wait, *(now - job.arrived for job in waiting)])
    if router.draining:
        broker.state = "draining"
        status.problems.append("the cluster is shutting down")
    return status
