"""What peers and the broker say to each other.

A message is two frames: one of these structs in MessagePack, and a body that the broker does not
open. The other modules of this package define the bodies.
"""

from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from ctxkeep.common.errors import Error, Outcome

PROTOCOL = 4
MAX_FRAME = 8 << 20

Service = Literal["exec", "job", "screener", "read", "write", "inspect", "broker"]
Role = Literal["exec", "screener", "index"]
Name = Annotated[str, Meta(pattern=r"\A[\w .-]{0,64}\Z")]
Pid = Annotated[int, Meta(ge=1, lt=1 << 31)]

# These act with one client's authority: that client starts the workers and signs the requests,
# and a request is never sent twice. The other services are shared and safe to repeat.
PRIVATE: dict[Service, Role] = {"exec": "exec", "job": "exec", "screener": "screener"}
PRIVATE_ROLES: tuple[Role, ...] = ("exec", "screener")


class Body(msgspec.Struct, tag=True):
    """The base of every request body."""

    service: ClassVar[Service]

    def job_ref(self) -> str:
        """The job whose worker must get this request. Empty if any worker will do."""
        return ""


class Envelope(msgspec.Struct, tag=True):
    """The base of every message's first frame."""


class Request(Envelope):
    """Asks a service to act on the body. Every release must understand it as it is."""

    id: Name
    service: Service
    owner: Name  # the client that the work is for
    deadline: float
    job: Name = ""


class Reply(Envelope):
    """The answer to a request, with its result in the body."""

    id: Name


class Failure(Envelope):
    """The answer to a request that ended in an error."""

    id: Name
    kind: Name
    message: str
    outcome: Outcome

    @classmethod
    def of(cls, id: str, error: Error) -> "Failure":
        return cls(id, type(error).__name__, error.args[0], error.outcome)


class Progress(Envelope):
    """Says that a request is being worked on. The body is its command's latest line."""

    id: Name


class Cancel(Envelope):
    """Drops a request from its queue, or stops the work on it."""

    id: Name


class RecoverRequest(Envelope):
    """A caller asks a new broker for the answer to a request that it gave the last one."""

    id: Name
    service: Service
    owner: Name
    sent: float


class JobReport(msgspec.Struct, frozen=True):
    """A command that has run for a while, or a job: one that runs, or whose end is yet unseen."""

    ref: Name  # a job's; a command has only a random name
    pid: Pid
    started: float
    running: bool
    program: str = ""  # never with its arguments, which may hold a credential
    project: str = ""
    caller: int = 0  # the pid of its client


class Register(Envelope):
    """A worker joins. It tells what it took from an earlier broker: running, or lately answered."""

    role: Role
    owner: Name
    pid: Pid
    slots: dict[Service, Annotated[int, Meta(ge=1, le=64)]]
    running: list[Request] = []
    answered: list[Name] = []
    remembers_since: float = 0  # what it answered before this time is not listed
    jobs: list[JobReport] = []
    leaving: bool = False
    command: JobReport | None = None


class WorkerState(Envelope):
    """A worker's jobs or its command have changed, or it is about to exit and takes no more."""

    jobs: list[JobReport]
    leaving: bool
    command: JobReport | None = None


class Stop(Envelope):
    """Tells a worker to stop the command or the job that it has reported under this name."""

    ref: Name


class Retire(Envelope):
    """Tells a worker to exit."""


class ChildReport(msgspec.Struct):
    """The state of one worker process, as its parent sees it."""

    role: Role
    pid: Pid | None
    state: Literal["starting", "running", "hung", "crash-loop"]
    uptime: float
    heartbeat_age: float
    restarts: int
    last_error: str = ""
    never_ran: bool = False  # in a crash loop, and the last attempt ended itself while loading


class Crash(msgspec.Struct):
    """A worker that has to be replaced."""

    role: Role
    pid: int
    reason: str


class SupervisorReport(Envelope):
    """A supervisor's heartbeat, with the state of its workers."""

    owner: Name
    pid: Pid
    started: float
    restarts: int
    ceiling: Annotated[int, Meta(ge=1)]
    children: list[ChildReport]
    last_exit: float = 0  # no worker of this client has exited after this time
    crashes: list[Crash] = []  # since the last report


class SetPoolSize(Envelope):
    """Tells a supervisor how many workers of each role to keep running."""

    counts: dict[Role, int]


class CountEvent(Envelope):
    """Is logged, and adds one to a counter that `status` shows."""

    name: Name
    reason: Name


class Ping(Envelope):
    """Tells a caller that the index worker is at work, or finds out whether a peer has left."""


Message = (
    Request | Reply | Failure | Progress | Cancel | Stop | RecoverRequest
    | Register | WorkerState | Retire | SupervisorReport | SetPoolSize | CountEvent | Ping
)  # fmt: skip

encode = msgspec.msgpack.encode
_decoder: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)
MALFORMED = (msgspec.MsgspecError, ValueError, RecursionError)


def decode(frame: bytes) -> Message:
    """The envelope in a message's first frame. Raises one of MALFORMED."""
    return _decoder.decode(frame)
