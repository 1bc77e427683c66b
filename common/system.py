"""The few things that differ between operating systems, and what all processes ask of one."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    import psutil

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36

# Popen options for a process without a console that the terminal's Ctrl-C does not reach.
DETACHED: dict[str, Any]
if sys.platform == "win32":
    DETACHED = {"creationflags": 0x08000000 | 0x00000200}  # CREATE_NO_WINDOW, ..._NEW_PROCESS_GROUP
else:
    DETACHED = {"start_new_session": True}


def inheritable_copy(descriptor: int) -> int:
    """A handle to the same file, which has the same number in a child that inherits it."""
    copy = os.dup(descriptor)
    if sys.platform == "win32":
        import msvcrt

        copy = msvcrt.get_osfhandle(copy)
        os.set_handle_inheritable(copy, True)
    return copy


def inheriting(handle: int | None) -> dict[str, Any]:
    """Popen options that pass a handle on, if there is one."""
    if handle is None:
        return {}
    if sys.platform == "win32":
        import subprocess

        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})}
    return {"pass_fds": [handle]}


def adopt_orphans() -> None:
    """On Linux, become the parent of every descendant whose own parent dies."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    if sys.platform != "win32":  # a host that ignores it would pass that on, and we lose exit codes
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def wake_when_orphaned() -> None:
    """On Linux, have the kernel continue this process when its parent dies.

    A stopped process cannot see its lifeline close.
    """
    _prctl(_PR_SET_PDEATHSIG, 18)  # SIGCONT


def _prctl(option: int, value: int) -> None:
    """Set an option of this process, on Linux."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(*map(ctypes.c_long, (option, value, 0, 0, 0)))


def make_private_folder(folder: "Path") -> None:
    """Create the folder and its missing parents, for the owner alone."""
    if folder.is_dir():
        return
    if folder.parent != folder:
        make_private_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    make_private(folder)


def make_private(path: "Path") -> None:
    """Let only the owner use a file or folder."""
    if sys.platform == "win32":
        from ctxkeep.common.windows_access import restrict_to_user

        restrict_to_user(path)
    else:
        path.chmod(0o700 if path.is_dir() else 0o600)


def is_private(path: "Path") -> bool:
    """Whether the path is this user's, and closed to all others."""
    if sys.platform == "win32":
        return True  # set on creation; access lists are not read back
    found = path.stat()
    return found.st_uid == os.geteuid() and not found.st_mode & 0o077


def kill_all(find: "Callable[[], list[psutil.Process]]") -> None:
    """Kill every process that `find` returns, however fast they multiply.

    All are stopped before any is killed, so that none forks or loses its parent unseen.
    """
    import psutil

    seen: set[psutil.Process] = set()
    while fresh := set(find()) - seen:
        seen |= fresh
        for process in fresh:
            with suppress(psutil.Error):
                process.suspend()
    for process in seen:
        with suppress(psutil.Error):
            process.kill()


def descendants(chosen: Callable[[int], bool]) -> "list[psutil.Process]":
    """This process's children whose pid is `chosen`, and all below them, parents first."""
    import psutil

    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        try:
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
        except psutil.Error:
            continue
    found = [child for child in children.get(os.getpid(), []) if chosen(child.pid)]
    for process in found:
        found += children.pop(process.pid, [])
    return found


def reap(pid: int) -> None:
    """Collect a killed process, parents before their children. One that cannot die is left."""
    import psutil

    with suppress(psutil.Error):
        psutil.Process(pid).wait(timeout=0.2)


def program_name(pid: int) -> str:
    """The name of a process's program. Empty if the process is gone."""
    import psutil

    try:
        process = psutil.Process(pid)
        if sys.platform == "win32":  # Wine cannot give a name
            return os.path.basename(process.cmdline()[0])
        return str(process.name())
    except (psutil.Error, OSError, IndexError):
        return ""


def file_size(path: "str | Path") -> int:
    """A file's size, or 0 if it cannot be reached."""
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def store_size(store: "str | Path") -> int:
    """The size of a store with its WAL."""
    return file_size(store) + file_size(f"{store}-wal")
