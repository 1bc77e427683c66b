"""Every error that ctxkeep raises. The class name is what travels between processes."""

import os
import re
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
    """A queue is full, or the client has as many jobs as it may. Nothing was started."""


class DeadlineExceeded(Error, TimeoutError):
    """The call's deadline passed."""


class Cancelled(Error):
    """The caller cancelled. Of a command, `output` is the reply with what it had printed."""

    output = ""


class Unavailable(Error):
    """A process that the call needs cannot be started or reached, or died during it."""


class StoreError(Error):
    """The store cannot be used. A subclass names the cause, where it is known."""


class StoreLocked(StoreError):
    """Another program holds the database's lock."""


class StoreFull(StoreError):
    """The disk has no room."""


class StoreDamaged(StoreError):
    """The file or its search index is corrupt."""

    def __str__(self) -> str:
        return f"{self.args[0]}; run `ctxkeep doctor`"


class StoreUnwritable(StoreError):
    """The store's folder cannot be made or written to."""


class ForeignStore(StoreError):
    """The file is another program's database."""


class NewerStore(StoreError):
    """The file is in the format of a later release."""


def named(name: str) -> type[Error]:
    """The error class of this name, or the base class for a name that is unknown."""
    kinds = [*Error.__subclasses__(), *StoreError.__subclasses__()]
    return next((kind for kind in kinds if kind.__name__ == name), Error)


def family(name: str) -> str:
    """The name that an error is counted under: all errors of the store count as one."""
    return StoreError.__name__ if issubclass(named(name), StoreError) else name


def fault_name(error: BaseException) -> str:
    """The type of an unexpected error and where it arose. Its message could hold a user's text."""
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    name = f"{type(error).__name__} in {os.path.basename(place.filename)} line {place.lineno}"
    return re.sub(r"[^\w .-]", "", name)[:64]  # as the name of a counter may be
