"""How long a call may take: an absolute deadline and a way to cancel.

Deadlines are on the monotonic clock, which all processes of a machine share.
"""

import math
import threading
import time
from typing import NamedTuple

from ctxkeep.common.errors import BadInput, Cancelled, DeadlineExceeded, Outcome

LONGEST = 30 * 86_400
DEFAULT_DEADLINE = 30.0  # of a call that is given none
STORE_IDLE_TIMEOUT = 3.0  # how long a command's result waits for a store that does no work
STORE_TIMEOUT = 5.0  # the same for a model request
HANDSHAKE_TIMEOUT = 5.0  # after which a connection to the broker is tried anew
CANCEL_POLL = 0.02  # how often a wait looks for a cancel


def seconds(name: str, value: object) -> float:
    """Return a duration that a caller gave, or raise BadInput with its name."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= LONGEST:
        raise BadInput(f"{name} must be above 0 and at most {LONGEST} seconds, not {value!r}")
    return value


class Deadline(NamedTuple):
    """The time by which a call must end, and an event that ends it sooner."""

    at: float
    cancel: threading.Event | None = None
    idle_timeout: float = math.inf  # seconds that one request waits with no sign of work

    @classmethod
    def after(cls, duration: float | None, cancel: threading.Event | None = None) -> "Deadline":
        """The deadline so many seconds from now. None means the default."""
        duration = DEFAULT_DEADLINE if duration is None else duration
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise BadInput(f"cancel must be a threading.Event, not {cancel!r}")
        return cls(time.monotonic() + seconds("deadline", duration), cancel)

    @classmethod
    def of(cls, given: "float | Deadline | None", cancel: threading.Event | None) -> "Deadline":
        """The deadline that a caller gave, either in seconds or ready-made."""
        return given if isinstance(given, Deadline) else cls.after(given, cancel)

    @property
    def left(self) -> float:
        return self.at - time.monotonic()

    @property
    def cancelled(self) -> bool:
        return self.cancel is not None and self.cancel.is_set()

    def at_most(self, duration: float) -> "Deadline":
        """This deadline, or one so many seconds from now if that is sooner."""
        return self._replace(at=min(self.at, time.monotonic() + duration))

    def unless_idle(self, duration: float) -> "Deadline":
        """This deadline, for requests that also end after so long with no sign of work."""
        return self._replace(idle_timeout=duration)

    def check(self, doing: str, outcome: Outcome = "not started") -> None:
        """Raise if the call was cancelled or is out of time. `doing` goes into the message."""
        if self.cancelled:
            raise Cancelled(f"cancelled while {doing}", outcome)
        if self.left <= 0:
            raise DeadlineExceeded(f"the deadline passed while {doing}", outcome)
