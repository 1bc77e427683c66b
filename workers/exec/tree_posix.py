"""A command and all that it starts, on Linux and macOS.

On Linux the worker adopts orphans and holds one tree at a time, so the tree is exactly the worker's
descendants. macOS cannot adopt: there it is the descendants and the command's process group.
"""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

from ctxkeep.common import system
from ctxkeep.common.processes import lifeline

assert sys.platform != "win32"
_ADOPTS = sys.platform == "linux"


class PosixTree:
    def __init__(self, command: list[str] | str, cwd: bytes, env: dict[bytes, bytes]) -> None:
        self._output, writing = os.pipe()
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=writing,
                stderr=writing,
                cwd=cwd,
                env=env,
                start_new_session=True,  # no terminal to open
            )
        except BaseException:
            os.close(self._output)
            raise
        finally:
            os.close(writing)
        self._poller = select.poll()
        self._poller.register(self._output, select.POLLIN)
        self._open = True
        self._pause = 0.00002
        if not _ADOPTS:
            lifeline.say("group", self._process.pid)

    def read(self, wait: float) -> bytes:
        """Output that arrives within `wait` seconds. May return early with none."""
        if not self._open:  # the end of output usually comes microseconds before the exit
            self._pause = min(2 * self._pause, 1)
            time.sleep(min(self._pause, wait))
        elif self._poller.poll(wait * 1000):
            data = os.read(self._output, 1 << 20)
            self._open = bool(data)
            return data
        return b""

    def rest(self) -> bytes:
        """Output that is written and not yet read."""
        return self.read(0) if self._open else b""

    def status(self) -> int | None:
        """The command's exit status, or minus its fatal signal."""
        self._reap()
        return self._process.returncode

    def alive(self) -> bool:
        if (children := self._reap()) or _ADOPTS:
            return children
        try:
            os.killpg(self._process.pid, 0)
        except OSError:
            return False
        return True

    def pids(self) -> list[int]:
        found = [process.pid for process in system.descendants(os.getpid())]
        if not _ADOPTS:
            import psutil

            for pid in psutil.pids():
                with suppress(OSError):
                    if pid not in found and os.getpgid(pid) == self._process.pid:
                        found.append(pid)
        return found

    def kill(self) -> None:
        if self._process.returncode is None or not _ADOPTS:  # else the id may be another group's
            self._signal_group(signal.SIGSTOP)
            system.kill_tree(os.getpid())
            self._signal_group(signal.SIGKILL)
        else:
            system.kill_tree(os.getpid())
        deadline = time.monotonic() + 0.5
        while self._reap() and time.monotonic() < deadline:
            time.sleep(0.001)

    def close(self) -> None:
        os.close(self._output)
        if not _ADOPTS:
            lifeline.say("group", 0)

    def _signal_group(self, number: int) -> None:
        with suppress(OSError):
            os.killpg(self._process.pid, number)

    def _reap(self) -> bool:
        """Collect dead children, adopted ones too. Returns whether any child is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self._process.pid:
                self._process.returncode = os.waitstatus_to_exitcode(status)
