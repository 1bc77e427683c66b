"""How long a call may take: an absolute deadline and a way to cancel.

Deadlines are on the monotonic clock, which all processes of a machine share.
"""

import math
import threading
import time
from typing import NamedTuple

from ctxkeep.common.errors import BadInput, Cancelled, DeadlineExceeded, Outcome

LONGEST = 30 * 86_400


def seconds(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= LONGEST:
        raise BadInput(f"{name} must be above 0 and at most {LONGEST} seconds, not {value!r}")
    return value


class Limit(NamedTuple):
    deadline: float
    cancel: threading.Event | None = None
    patience: float = math.inf  # seconds that one request waits with no sign of work

    @classmethod
    def after(cls, duration: float, cancel: threading.Event | None = None) -> "Limit":
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise BadInput(f"cancel must be a threading.Event, not {cancel!r}")
        return cls(time.monotonic() + seconds("deadline", duration), cancel)

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def cancelled(self) -> bool:
        return self.cancel is not None and self.cancel.is_set()

    def at_most(self, duration: float) -> "Limit":
        return self._replace(deadline=min(self.deadline, time.monotonic() + duration))

    def check(self, doing: str, outcome: Outcome = "not started") -> None:
        if self.cancelled:
            raise Cancelled(f"cancelled while {doing}", outcome)
        if self.left <= 0:
            raise DeadlineExceeded(f"the deadline passed while {doing}", outcome)
