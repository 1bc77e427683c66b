"""A command and all that it starts, on Windows: a Job Object that dies with the worker."""

import ctypes
import os
import queue
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from ctypes import wintypes

import psutil

from ctxkeep.common import system

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE
_console = threading.Lock()  # a process is attached to one console at a time
_CTRL_BREAK = 1
_CREATE_SUSPENDED = 0x4
_PROCESS_SET_QUOTA_AND_TERMINATE = 0x101
_PROCESS_ID_LIST, _EXTENDED_LIMITS = 3, 9
_KILL_ON_JOB_CLOSE = 0x2000
# JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64-bit Windows, with only LimitFlags set.
_LIMITS = struct.pack("<16xI124x", _KILL_ON_JOB_CLOSE)


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class WindowsTree:
    """A running command, with its output and every process that it has started."""

    def __init__(
        self, command: list[str] | str, cwd: bytes, env: dict[bytes, bytes], stdin: int, umask: int
    ) -> None:
        self._process = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=os.fsdecode(cwd),
            env={os.fsdecode(name): os.fsdecode(value) for name, value in env.items()},
            creationflags=_CREATE_SUSPENDED | system.DETACHED["creationflags"],
        )
        self.pid = self._process.pid
        try:
            self._job = self._contain(self._process.pid)
            psutil.Process(self._process.pid).resume()  # only now can it start others
        except BaseException:
            self._process.kill()
            raise
        self._chunks: queue.Queue[bytes] = queue.Queue(maxsize=16)
        self._open = True
        self._consoles: set[int] = set()  # the system's own processes in the Job Object
        threading.Thread(target=self._pump, daemon=True).start()  # select() takes no pipes here

    def read(self, wait: float) -> bytes:
        if not self._open:
            time.sleep(min(wait, 0.002))
            return b""
        try:
            data = self._chunks.get(timeout=wait)
        except queue.Empty:
            return b""
        self._open = bool(data)
        return data

    def rest(self) -> bytes:
        wait = 0.01 if self.alive() else 1  # with no writer left, the end is certain to come
        return b"".join(self.read(wait) for _ in range(self._chunks.maxsize + 4) if self._open)

    def status(self) -> int | None:
        return self._process.poll()

    def alive(self) -> bool:
        return bool(self.pids())

    def pids(self) -> list[int]:
        listing = ctypes.create_string_buffer(8 + 8 * 1024)
        _kernel.QueryInformationJobObject(self._job, _PROCESS_ID_LIST, listing, len(listing), None)
        (count,) = struct.unpack_from("<4xI", listing)
        pids = struct.unpack_from(f"<{count}Q", listing, 8)
        self._consoles = {  # remembered, since one that is exiting no longer has a name
            pid
            for pid in pids
            if pid in self._consoles or system.program_name(pid).lower() == "conhost.exe"
        }
        return [pid for pid in pids if pid not in self._consoles]

    def terminate(self) -> None:
        """Send Ctrl-Break, which is the nearest thing to SIGTERM, through the command's console."""
        with _console:
            _kernel.FreeConsole()
            if any(map(_kernel.AttachConsole, self.pids())):
                _kernel.GenerateConsoleCtrlEvent(_CTRL_BREAK, self.pid)
                _kernel.FreeConsole()

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._job, 1)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)

    def close(self) -> None:
        _kernel.CloseHandle(self._job)
        while self.read(0.05):  # lets the pump finish
            pass

    @staticmethod
    def _contain(pid: int) -> wintypes.HANDLE:
        job = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        _checked(_kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, _LIMITS, len(_LIMITS)))
        handle = _checked(_kernel.OpenProcess(_PROCESS_SET_QUOTA_AND_TERMINATE, False, pid))
        try:
            _checked(_kernel.AssignProcessToJobObject(job, wintypes.HANDLE(handle)))
        finally:
            _kernel.CloseHandle(wintypes.HANDLE(handle))
        return job

    def _pump(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while data := output.read(1 << 16):
                self._chunks.put(data)
        self._chunks.put(b"")
