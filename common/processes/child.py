"""A parent's end of a child process: starting it, hearing its heartbeat, and ending it."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ctxkeep.common import system

SUSPECT = 3.0  # seconds without a heartbeat until a process is shown as hung
HUNG = 6.0  # and until it is killed
_SLOW_START = 60.0
_SILENT = "it stopped answering"


def spawn(
    module: str, *arguments: object, env: dict[str, str] | None = None, handle: int | None = None
) -> subprocess.Popen[bytes]:
    """Run one of our modules in a new interpreter, with a pipe to it and a pipe from it.

    Every process of the cluster starts here. `handle` is one more open file for it to inherit.
    """
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],  # -P: nothing from the folder
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        cwd=os.path.abspath(os.sep),
        env=env,
        **system.DETACHED,
        **system.inheriting(handle),
    )


class Child:
    """A process on a lifeline (see `lifeline`). `ended` runs, on another thread, when it exits."""

    def __init__(
        self, process: subprocess.Popen[bytes], key: bytes, ended: Callable[[], None] = lambda: None
    ) -> None:
        self._process = process
        self.pid = process.pid
        self.started = self.heard = self._checked = time.monotonic()
        self.beating = False
        self.groups: set[int] = set()  # of its commands, where orphans cannot be adopted
        self.last_error = ""
        self.exited = threading.Event()
        self._silence = 0.0
        self._lock = threading.Lock()
        if sys.platform != "win32" and self._process.stdin:
            os.set_blocking(self._process.stdin.fileno(), False)
        self.tell(key.hex())
        threading.Thread(target=self._listen, args=(ended,), daemon=True).start()

    @property
    def crashed(self) -> bool:
        return bool(self._process.returncode)

    @property
    def why_it_ended(self) -> str:
        """For the log. Of an exception it gives only the class, since the rest may be a user's."""
        code, error = self._process.returncode, self.last_error.partition(":")[0]
        if self.last_error == _SILENT:
            return f"{_SILENT}, and was killed"
        if code < 0:
            return f"it was killed by signal {-code}"
        return f"it exited with {code}" + (f", after {error}" if error.endswith("Error") else "")

    def tell(self, line: str) -> None:
        """Write a line to its standard input, without ever blocking."""
        with self._lock, suppress(OSError, ValueError):
            assert self._process.stdin
            self._process.stdin.write(f"{line}\n".encode())

    def release(self) -> None:
        """Ask it to finish."""
        self.tell("")
        with self._lock, suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()

    def kill(self) -> None:
        self._process.kill()

    def kill_if_hung(self, now: float) -> None:
        """Kill it if it has been silent for too long. Call this often."""
        # Only time in which the parent itself ran counts, so a suspended laptop kills nothing.
        self._silence = min(self._silence + min(now - self._checked, 1), now - self.heard)
        self._checked = now
        if self._silence > (HUNG if self.beating else _SLOW_START if self._busy() else HUNG):
            self.last_error = _SILENT
            self.kill()

    def _busy(self) -> bool:
        """Whether a child that has not spoken yet is slow to start, rather than stopped."""
        if self._silence <= HUNG:
            return True
        import psutil

        with suppress(psutil.Error):
            return bool(psutil.Process(self.pid).status() != psutil.STATUS_STOPPED)
        return True

    def _listen(self, ended: Callable[[], None]) -> None:
        assert self._process.stdout
        with self._process.stdout, open(self._process.stdout.fileno(), "rb", closefd=False) as out:
            for line in out:
                match line.split():
                    case [b"beat", pid]:  # not Popen's pid where Python runs behind a launcher
                        self.pid, self.heard, self.beating = int(pid), time.monotonic(), True
                    case [b"group", group]:
                        self.groups |= {int(group)}
                    case [b"ended", group]:
                        self.groups -= {int(group)}
                    case [_, *_]:
                        self.last_error = line.decode(errors="replace").strip()[:300]
        self._process.wait()
        self.release()
        self.exited.set()
        ended()


def stop_children(children: Sequence[Child], timeout: float) -> None:
    """Release the children, and kill those that are still there after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    for child in children:
        child.release()
    for child in children:
        if not child.exited.wait(max(0, deadline - time.monotonic())):
            child.kill()
    for child in children:
        child.exited.wait(1)
