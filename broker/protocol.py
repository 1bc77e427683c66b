"""What peers and the broker say to each other.

A message is two frames: one of these structs in MessagePack, and a body that the broker does not
open. `requests` defines the bodies.
"""

import hmac
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from ctxkeep.broker.errors import Error, Outcome

PROTOCOL = 1
MAX_FRAME = 8 << 20

Service = Literal["exec", "screener", "read", "write", "inspect", "broker"]
Role = Literal["exec", "screener", "index"]
Name = Annotated[str, Meta(pattern=r"\A[\w .-]{0,64}\Z")]
Pid = Annotated[int, Meta(ge=1, lt=1 << 31)]

# These act with one client's authority: that client starts the workers and signs the requests,
# and a request is never sent twice. The other services are shared and safe to repeat.
PRIVATE: tuple[Role, ...] = ("exec", "screener")


class Body(msgspec.Struct, tag=True):
    """The base of every request body."""

    service: ClassVar[Service]


class Tagged(msgspec.Struct, tag=True):
    pass


class Request(Tagged):
    id: Name
    service: Service
    owner: Name  # the client that the work is for
    deadline: float
    signature: bytes = b""


class Reply(Tagged):
    id: Name


class Failure(Tagged):
    id: Name
    kind: Name
    message: str
    outcome: Outcome

    @classmethod
    def of(cls, id: str, error: Error) -> "Failure":
        return cls(id, type(error).__name__, str(error), error.outcome)


class Cancel(Tagged):
    id: Name


class Claim(Tagged):
    """A caller asks a new broker for the answer to a request that it gave the last one."""

    id: Name


class Offer(Tagged):
    """A worker joins. `holding` is what it took from an earlier broker and is still running."""

    role: Role
    owner: Name
    pid: Pid
    slots: dict[Service, Annotated[int, Meta(ge=1, le=64)]]
    holding: list[Request] = []
    keeping: bool = False


class Keep(Tagged):
    """An exec worker takes no commands while it minds what one left in the background."""

    keeping: bool


class Retire(Tagged):
    pass


class ChildReport(msgspec.Struct):
    role: Role
    pid: Pid | None
    state: Literal["starting", "running", "hung", "crash-loop"]
    uptime: float
    heartbeat_age: float
    restarts: int
    last_error: str = ""
    never_ran: bool = False  # in a crash loop, and the last attempt ended itself while loading


class Report(Tagged):
    """A supervisor's heartbeat."""

    owner: Name
    pid: Pid
    started: float
    restarts: int
    ceiling: Annotated[int, Meta(ge=1)]
    children: list[ChildReport]


class Want(Tagged):
    """How many workers of each role the broker has use for."""

    counts: dict[Role, int]


class Count(Tagged):
    name: Name
    reason: Name


class Ping(Tagged):
    """To a caller: the index worker is at work. To others: a failed send shows that they left."""


Message = (
    Request | Reply | Failure | Cancel | Claim
    | Offer | Keep | Retire | Report | Want | Count | Ping
)  # fmt: skip

encode = msgspec.msgpack.encode
_decoder: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)
MALFORMED = (msgspec.MsgspecError, ValueError, RecursionError)


def decode(frame: bytes) -> Message:
    """Raises one of MALFORMED."""
    return _decoder.decode(frame)


def signature(key: bytes, request: Request, body: bytes) -> bytes:
    signed = encode((request.id, request.service, request.owner, request.deadline))
    return hmac.digest(key, signed + body, "sha256")
