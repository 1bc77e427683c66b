"""A child's end of the two pipes to its parent.

Standard input brings the key, then the ids of abandoned requests. At an empty line or its end, the
child exits. Standard output takes heartbeats. Neither depends on the broker.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ctxkeep.common import system

BEAT = 0.5


class Lifeline:
    """Reads the key from the parent, and sets `closed` when it is time to exit."""

    def __init__(self) -> None:
        system.wake_when_orphaned()
        self._input = open(0, "rb", closefd=False)  # noqa: SIM115 - open for the process's life
        self.key = bytes.fromhex(self._input.readline().decode())
        self.closed = threading.Event()
        self.broken = False  # closed by the parent's death, not at its word
        self._parent = _parent()
        self._beaten = 0.0

    def listen(self, abandon: Callable[[str], None], wake: Callable[[], None]) -> None:
        """Start a thread that passes each abandoned id on, and calls `wake` at the end."""

        def read() -> None:
            while id := (line := self._input.readline()).decode().strip():
                abandon(id)
            self.broken = not line
            self.closed.set()
            wake()

        threading.Thread(target=read, daemon=True).start()

    def beat(self) -> None:
        """Send a heartbeat if one is due.

        Call it from the main loop, so that a stuck loop looks as hung as a stopped process.
        """
        if time.monotonic() - self._beaten < BEAT:
            return
        self._beaten = time.monotonic()
        say("beat", os.getpid())
        if _parent() != self._parent:  # a fork of the parent can hold the pipe open
            self.closed.set()


def _parent() -> int:
    return 0 if sys.platform == "win32" else os.getppid()  # Windows has no forks


def say(word: str, number: int) -> None:
    """Write one line for the parent."""
    with suppress(OSError):
        os.write(1, f"{word} {number}\n".encode())
