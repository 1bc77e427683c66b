"""Requests that the broker answers itself."""

from typing import Annotated, ClassVar

from msgspec import Meta

from ctxkeep.common.settings import MAX_EXEC_WORKERS
from ctxkeep.common.wire.envelope import Body, Service


class Control(Body):
    """The base of the broker's own requests."""

    service: ClassVar[Service] = "broker"


class GetStatus(Control):
    """Ask for the broker's part of the status."""


class Scale(Control):
    """Set every client's ceiling on exec workers."""

    ceiling: Annotated[int, Meta(ge=1, le=MAX_EXEC_WORKERS)]


class StopCommand(Control):
    """Have a running command or job stopped. The answer says whether there is one."""

    id: str


class Down(Control):
    """Ask the broker to drain and exit. It answers whether it will.

    Every release must understand this request as it is.
    """

    only_if_idle: bool = False
