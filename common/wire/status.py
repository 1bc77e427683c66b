"""The reply to a request for the cluster's status. Times are in seconds."""

from msgspec import Struct

BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 600.0)


class Latency(Struct):
    """Seconds from arrival to answer. The percentiles cover the latest 1,024 requests."""

    count: int
    total: float
    p50: float
    p95: float
    p99: float
    buckets: list[int]  # requests in each of BUCKETS, then those above the last


class ProcessStatus(Struct):
    """One process of the cluster."""

    role: str
    pid: int | None  # None between the attempts of a crash loop
    state: str
    client: str = ""
    uptime: float = 0
    restarts: int = 0
    heartbeat_age: float = 0
    job_age: float | None = None
    memory: int | None = None  # resident bytes


class QueueStatus(Struct):
    """The requests that wait for one service."""

    depth: int = 0
    oldest_wait: float = 0


class JobStatus(Struct):
    """One job that is running."""

    ref: str
    client: str
    pid: int
    age: float
    program: str = ""


class CommandStatus(Struct):
    """One command or job that is running. A command is listed once it has run for a moment."""

    id: str  # for `ctxkeep cancel`; a job's ref
    program: str
    project: str
    owner_pid: int
    age: float
    is_job: bool


class Status(Struct):
    """All that `ctxkeep status` shows."""

    healthy: bool = False
    problems: list[str] = []
    store: str = ""
    store_bytes: int = 0
    backlog: int | None = None  # characters stored and not yet indexed
    ceiling: int | None = None  # as set by `scale`
    processes: list[ProcessStatus] = []
    jobs: list[JobStatus] = []
    commands: list[CommandStatus] = []
    queues: dict[str, QueueStatus] = {}
    latency: dict[str, Latency] = {}
    counters: dict[str, dict[str, int]] = {}
