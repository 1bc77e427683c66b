"""Keeps track of which of this worker's children belong to which command, on Linux and macOS.

On Linux the worker adopts orphans, and a daemon has neither its parent nor its session to tell
where it came from. So while the worker holds several commands, all but one are marked with a value
of a resource limit that Linux no longer uses, which every descendant inherits.
"""

import os
import random
import resource
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

assert sys.platform != "win32"
ADOPTS = sys.platform == "linux"
_RLIMIT_LOCKS = 10

_lock = threading.RLock()
_lineages: "list[Lineage]" = []


class Lineage:
    """One command's first process, and the orphans of its descendants."""

    def __init__(self, spawn: "Callable[[], subprocess.Popen[bytes]]") -> None:
        with _lock:  # so that nobody collects the process before it is on the list
            unmarked_is_free = all(lineage._mark is not None for lineage in _lineages)
            with nullcontext() if unmarked_is_free or not ADOPTS else _marking() as mark:
                self._mark: int | None = mark
                self.leader = spawn()
            _lineages.append(self)

    def owns(self, child: int) -> bool:
        """Whether one of the worker's children is of this lineage."""
        with _lock:
            if not ADOPTS:
                return child == self.leader.pid and self.leader.returncode is None
            return _lineage_of(child) is self

    def has_children(self) -> bool:
        """Whether any of the worker's living children is of this lineage."""
        with _lock:
            if not reap():
                return False
            return self.leader.returncode is None or (ADOPTS and any(map(self.owns, _children())))

    def close(self) -> None:
        with _lock:
            _lineages.remove(self)


def reap() -> bool:
    """Collect dead children, adopted ones too. Returns whether any child is left."""
    with _lock:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            for lineage in _lineages:
                if lineage.leader.pid == pid and lineage.leader.returncode is None:
                    lineage.leader.returncode = os.waitstatus_to_exitcode(status)


@contextmanager
def _marking() -> Iterator[int]:
    """Give a new mark to the processes that start within the block."""
    soft, hard = resource.getrlimit(_RLIMIT_LOCKS)
    mark = random.randrange(1 << 40 if hard == resource.RLIM_INFINITY else hard + 1)
    resource.setrlimit(_RLIMIT_LOCKS, (mark, hard))
    try:
        yield mark
    finally:
        resource.setrlimit(_RLIMIT_LOCKS, (soft, hard))


def _lineage_of(child: int) -> Lineage | None:
    """The lineage with the child's session, or else with its mark, or else the one with no mark."""
    if len(_lineages) == 1:
        return _lineages[0]
    session = mark = None
    with suppress(OSError):
        session = os.getsid(child)
        if sys.platform == "linux":
            mark = resource.prlimit(child, _RLIMIT_LOCKS)[0]
    by_mark = {lineage._mark: lineage for lineage in _lineages}
    by_session = (lineage for lineage in _lineages if lineage.leader.pid == session)
    return next(by_session, None) or by_mark.get(mark) or by_mark.get(None)


def _children() -> list[int]:
    """The worker's children. Where Linux lists them, that is far quicker than asking psutil."""
    try:
        lists = [Path(f"/proc/self/task/{id}/children") for id in os.listdir("/proc/self/task")]
        return [int(pid) for listed in lists for pid in listed.read_bytes().split()]
    except OSError:
        import psutil

        return [child.pid for child in psutil.Process().children()]
