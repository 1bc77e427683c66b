"""What peers and the broker say to each other.

A message is two frames: one of these structs in MessagePack, and a body that the broker does not
open. `requests` defines the bodies.
"""

import hashlib
import hmac
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from ctxkeep.common.errors import Error, Outcome

PROTOCOL = 1
MAX_FRAME = 8 << 20

Service = Literal["exec", "screener", "read", "write", "inspect", "broker"]
Role = Literal["exec", "screener", "index"]
Name = Annotated[str, Meta(pattern=r"\A[\w .-]{0,64}\Z")]
Pid = Annotated[int, Meta(ge=1, lt=1 << 31)]

# These act with one client's authority: that client starts the workers and signs the requests,
# and a request is never sent twice. The other services are shared and safe to repeat.
PRIVATE: tuple[Literal["exec", "screener"], ...] = ("exec", "screener")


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
    service: Service
    owner: Name
    sent: float


class Offer(Tagged):
    """A worker joins. It tells what it took from an earlier broker: running, or lately answered."""

    role: Role
    owner: Name
    pid: Pid
    slots: dict[Service, Annotated[int, Meta(ge=1, le=64)]]
    holding: list[Request] = []
    answered: list[Name] = []
    remembers_since: float = 0  # what it answered before this time is not listed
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
    whole_since: float = 0  # no worker of this client has exited after this time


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


def seal(key: bytes, request: Request, body: bytes) -> bytes:
    """Sign a private request. Its body holds the caller's variables, so it is also enciphered."""
    sealed = _cipher(key, request, body)
    request.signature = _signature(key, request, sealed)
    return sealed


def unseal(key: bytes, request: Request, sealed: bytes) -> bytes | None:
    genuine = hmac.compare_digest(_signature(key, request, sealed), request.signature)
    return _cipher(key, request, sealed) if genuine else None


def _signature(key: bytes, request: Request, body: bytes) -> bytes:
    signed = encode((request.id, request.service, request.owner, request.deadline))
    return hmac.digest(key, signed + body, "sha256")


def _cipher(key: bytes, request: Request, data: bytes) -> bytes:
    """XOR with SHAKE-128 of the key and the request's random id, which is used once."""
    stream = hashlib.shake_128(b"cipher" + key + request.id.encode()).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
