"""Every error that ctxkeep raises. The class name is what travels between processes."""

from typing import Literal

Outcome = Literal["not started", "finished", "unknown"]


class Error(Exception):
    """The base of all ctxkeep errors. `outcome` says what became of the request."""

    def __init__(self, message: str, outcome: Outcome = "not started") -> None:
        super().__init__(message)
        self.outcome = outcome


class BadInput(Error, ValueError):
    """An argument or a setting is unknown, out of range or too large."""


class NotFound(Error, LookupError):
    """The ref is not in this project, or was erased."""


class Busy(Error):
    """A queue is full. Nothing was started."""


class DeadlineExceeded(Error, TimeoutError):
    """The call's deadline passed."""


class Cancelled(Error):
    """The caller cancelled."""


class Unavailable(Error):
    """A process that the call needs cannot be started or reached, or died during it."""


class StoreError(Error):
    """The database is locked, full, damaged or not ours."""


def named(name: str) -> type[Error]:
    return next((kind for kind in Error.__subclasses__() if kind.__name__ == name), Error)
