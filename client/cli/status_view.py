"""`ctxkeep status` for people. It fits 80 columns."""

from rich.console import Console, Group, RenderableType
from rich.segment import Segments
from rich.text import Text

from ctxkeep.cli.shared import amount, duration, owner, table
from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.wire.status import Status

_COLOURS = {"hung": "red", "crash-loop": "red", "starting": "yellow", "draining": "yellow"}


def view(status: Status) -> RenderableType:
    """The verdict and the problems, then what runs, the queues, the counters and the processes."""
    verdict = Text("healthy", "bold green") if status.healthy else Text("not healthy", "bold red")
    problems = [Text(f"  {clean_document(problem)}", "red") for problem in status.problems]
    facts = [amount(status.store_bytes, "B")]
    if status.backlog is not None:
        facts.append(f"{amount(status.backlog)} characters to index")
    if status.ceiling:
        facts.append(f"scaled to {status.ceiling}")
    parts: list[RenderableType] = [verdict, *problems, Text(f"{status.store}: {', '.join(facts)}")]
    if status.commands:
        parts += ["", _commands(status)]
    if status.queues:
        parts += ["", _queues(status)]
    for name, reasons in status.counters.items():
        counts = ", ".join(f"{reason} {count}" for reason, count in reasons.items())
        parts.append(Text(f"{name.replace('_', ' ')}: {counts}"))
    if status.processes:
        parts += ["", _processes(status)]
    return Group(*parts)


def fitted(shown: RenderableType, console: Console) -> RenderableType:
    """As many rows as the screen has, of which the last says how many more there are."""
    rows = console.render_lines(shown, console.options.reset_height(), new_lines=True)
    if len(rows) <= console.height:
        return shown
    kept = Segments(segment for row in rows[: console.height - 1] for segment in row)
    more = f"{len(rows) - console.height + 1} more rows do not fit; `ctxkeep status` shows all"
    return Group(kept, Text(more, "yellow", no_wrap=True))


def _commands(status: Status) -> RenderableType:
    grid = table("Id", "Kind", "Program", "Age>", "Owner's pid>", "Project*")
    for each in status.commands:
        kind, program = "job" if each.is_job else "command", clean_document(each.program) or "-"
        pid, project = str(each.owner_pid), owner(each.project)
        grid.add_row(each.id, kind, program, duration(each.age), pid, project)
    return grid


def _processes(status: Status) -> RenderableType:
    grid = table("Role", "Pid>", "Client", "State", "Up>", "Restarts>", "Beat>", "Memory>", "Busy>")
    grid.padding = (0, 1, 0, 0)
    for process in status.processes:
        grid.add_row(
            process.role,
            str(process.pid or "-"),
            process.client or "shared",
            Text(process.state, _COLOURS.get(process.state, "")),
            duration(process.uptime),
            str(process.restarts),
            f"{process.heartbeat_age:.1f}s",
            amount(process.memory, "B") if process.memory else "-",
            "-" if process.job_age is None else duration(process.job_age),
        )
    return grid


def _queues(status: Status) -> RenderableType:
    grid = table("Service", "Queued>", "Oldest>", "Answered>", "p50>", "p95>", "p99>")
    for service, queue in status.queues.items():
        waiting = str(queue.depth), duration(queue.oldest_wait) if queue.depth else "-"
        if latency := status.latency.get(service):
            percentiles = map(duration, (latency.p50, latency.p95, latency.p99))
            grid.add_row(service, *waiting, f"{latency.count:,}", *percentiles)
        else:
            grid.add_row(service, *waiting, "0", "-", "-", "-")
    return grid
