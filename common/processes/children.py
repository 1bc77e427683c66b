"""A parent's side of supervision: starting children, hearing them, and replacing them."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ctxkeep.common import system

if TYPE_CHECKING:
    from ctxkeep.common.wire.envelope import ChildReport, Role

SUSPECT = 3.0  # seconds without a heartbeat until a process is shown as hung
HUNG = 6.0  # and until it is killed
_SLOW_START = 60.0
_STABLE = 5.0  # a process that lived this long did not crash on start
_CRASH_LOOP = 5


def python(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", module, *arguments]  # -P: never import from the folder


class Child:
    """A process on a lifeline (see `lifeline`). `ended` runs, on another thread, when it exits."""

    def __init__(
        self,
        argv: Sequence[str],
        key: bytes,
        ended: Callable[[], None] = lambda: None,
        env: dict[str, str] | None = None,
    ) -> None:
        self._process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=os.path.abspath(os.sep),
            env=env,
            **system.APART,
        )
        self.pid = self._process.pid
        self.started = self.heard = self._checked = time.monotonic()
        self.beating = False
        self.group = 0  # the process group of its command, where orphans cannot be adopted
        self.last_words = ""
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

    def tell(self, line: str) -> None:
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
        # Only time in which the parent itself ran counts, so a suspended laptop kills nothing.
        self._silence = min(self._silence + min(now - self._checked, 1), now - self.heard)
        self._checked = now
        if self._silence > (HUNG if self.beating else _SLOW_START if self._busy() else HUNG):
            self.last_words = "it stopped answering"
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
                        self.group = int(group)
                    case [_, *_]:
                        self.last_words = line.decode(errors="replace").strip()[:300]
        self._process.wait()
        self.release()
        self.exited.set()
        ended()


class Backoff:
    """When to replace a process that died: at once at first, later if it keeps dying young."""

    def __init__(self) -> None:
        self.restarts = 0
        self._streak = 0
        self._not_before = 0.0

    def died(self, uptime: float, now: float) -> None:
        self.restarts += 1
        self._streak = 0 if uptime >= _STABLE else self._streak + 1
        self._not_before = now + min(2.0, 0.02 * (2 ** min(self._streak, 10) - 1))

    def survived(self, uptime: float) -> None:
        if uptime >= _STABLE:
            self._streak = 0

    def ready(self, now: float) -> bool:
        return now >= self._not_before

    @property
    def looping(self) -> bool:
        return self._streak >= _CRASH_LOOP


class Brood:
    """Keeps `wanted` workers of one role running."""

    def __init__(self, role: "Role", spawn: Callable[[], Child], wanted: int = 0) -> None:
        self.role, self.wanted = role, wanted
        self.children: list[Child] = []
        self._spawn = spawn
        self._backoff = Backoff()
        self._last_error, self._never_ran = "", False

    def step(self, now: float) -> list[Child]:
        """Returns the children that have exited since the last step."""
        gone = [child for child in self.children if child.exited.is_set()]
        for child in gone:
            self.children.remove(child)
            if child.crashed:
                self._backoff.died(now - child.started, now)
                self._last_error = child.last_words
                self._never_ran = bool(child.last_words) and not child.beating
        for child in self.children:
            child.kill_if_hung(now)
            self._backoff.survived(now - child.started)
        if len(self.children) < self.wanted and self._backoff.ready(now):
            try:
                while len(self.children) < self.wanted:
                    self.children.append(self._spawn())
            except OSError as error:
                self._backoff.died(0, now)
                self._last_error, self._never_ran = str(error), True
        return gone

    def report(self, now: float) -> "list[ChildReport]":
        from ctxkeep.common.wire.envelope import ChildReport

        restarts, looping = self._backoff.restarts, self._backoff.looping
        if looping and not self.children:
            why = self._last_error, self._never_ran
            return [ChildReport(self.role, None, "crash-loop", 0, 0, restarts, *why)]
        reports = []
        for child in self.children:
            age = max(0, now - child.heard)
            report = ChildReport(
                self.role, child.pid, "running", now - child.started, age, restarts
            )
            if looping:
                report.state, report.last_error = "crash-loop", self._last_error
            elif not child.beating:
                report.state = "starting"
            elif age > SUSPECT:
                report.state = "hung"
            reports.append(report)
        return reports


def stop(children: Sequence[Child], patience: float) -> None:
    """Release the children, and kill those that are still there after `patience` seconds."""
    deadline = time.monotonic() + patience
    for child in children:
        child.release()
    for child in children:
        if not child.exited.wait(max(0, deadline - time.monotonic())):
            child.kill()
    for child in children:
        child.exited.wait(1)
