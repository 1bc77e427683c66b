"""A command and all that it starts, on Linux and macOS.

On Linux the worker adopts orphans, so no descendant escapes. macOS cannot adopt: there the tree is
the descendants and the command's process group.
"""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ctxkeep.common import system
from ctxkeep.common.processes import lifeline

assert sys.platform != "win32"
from ctxkeep.workers.exec.lineage import ADOPTS, Lineage, reap  # noqa: E402 - only there

if TYPE_CHECKING:
    import psutil


class PosixTree:
    """A running command, with its output and every process that it has started."""

    def __init__(
        self, command: list[str] | str, cwd: bytes, env: dict[bytes, bytes], stdin: int, umask: int
    ) -> None:
        self._output, writing = os.pipe()
        try:
            self._lineage = Lineage(
                lambda: subprocess.Popen(
                    command,
                    stdin=stdin,
                    stdout=writing,
                    stderr=writing,
                    cwd=cwd,
                    env=env,
                    umask=umask,
                    start_new_session=True,  # no terminal to open
                )
            )
        except BaseException:
            os.close(self._output)
            raise
        finally:
            os.close(writing)
        self.pid = self._lineage.leader.pid
        self._poller = select.poll()
        self._poller.register(self._output, select.POLLIN)
        self._open = True
        self._pause = 0.00002
        if not ADOPTS:
            lifeline.say("group", self.pid)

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
        reap()
        return self._lineage.leader.returncode

    def alive(self) -> bool:
        """Whether any of its processes is left."""
        return self._lineage.has_children() or (not ADOPTS and self._signal_group(0))

    def pids(self) -> list[int]:
        found = [process.pid for process in self._descendants()]
        if not ADOPTS:
            import psutil

            found += [pid for pid in psutil.pids() if pid not in found and self._in_group(pid)]
        return found

    def terminate(self) -> None:
        """Send each process SIGTERM, once, and continue any that is stopped.

        The parent of a sandbox's first process is spared: its death would kill all inside at once.
        """
        processes = self._descendants()
        spared = set(filter(None, map(_sandbox_parent, processes)))
        others = [
            p.pid
            for p in processes
            if p.pid not in spared and (spared or not self._in_group(p.pid))
        ]
        for number in signal.SIGTERM, signal.SIGCONT:
            if not spared:
                self._signal_group(number)
            for pid in others:
                with suppress(OSError):
                    os.kill(pid, number)

    def kill(self) -> None:
        self._signal_group(signal.SIGSTOP)
        system.kill_all(self._descendants)
        self._signal_group(signal.SIGKILL)
        deadline = time.monotonic() + 0.5
        while self._lineage.has_children() and time.monotonic() < deadline:
            time.sleep(0.001)

    def close(self) -> None:
        os.close(self._output)
        self._lineage.close()
        if not ADOPTS:
            lifeline.say("ended", self.pid)

    def _descendants(self) -> "list[psutil.Process]":
        return system.descendants(self._lineage.owns)

    def _in_group(self, pid: int) -> bool:
        try:
            return os.getpgid(pid) == self.pid
        except OSError:
            return False

    def _signal_group(self, number: int) -> bool:
        """Signal the command's process group. Returns whether there was one."""
        leads = self._lineage.leader.returncode is None
        if ADOPTS and not leads and not any(self._in_group(p.pid) for p in self._descendants()):
            return False  # the id may be another group's by now
        try:
            os.killpg(self.pid, number)
        except OSError:
            return False
        return True


def _sandbox_parent(process: "psutil.Process") -> int | None:
    """The process's parent, if the two are in different pid namespaces."""
    import psutil

    with suppress(OSError, psutil.Error):
        own, parents = (os.readlink(f"/proc/{pid}/ns/pid") for pid in (process.pid, process.ppid()))
        return process.ppid() if own != parents else None
    return None
