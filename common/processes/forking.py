"""Starts a process by a fork, on Linux, so that it neither loads nor holds its own copy of Python.

A process of ours forks its first child, while it still has no other thread. And when several exec
workers are needed at once, the first loads and forks the others, which the supervisor adopts. From
then on a forked process is like any other.
"""

import gc
import os
import runpy
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import NoReturn

_SIGKILL = 9
_SAFE_PATH = sys.path if sys.flags.safe_path else sys.path[1:]  # as `python -P` has it
_allowed = False


class ForkedProcess:
    """A forked process, as its parent sees it. It has what `Child` needs of a Popen."""

    def __init__(self) -> None:
        self.pid = 0  # of a sibling, at first that of the worker which will fork it
        self.returncode: int | None = None
        self.known = False  # whether `pid` is its own yet
        its_input, to_it = os.pipe()
        from_it, its_output = os.pipe()
        self.pipe_ends = its_input, its_output
        self.stdin = open(to_it, "wb", buffering=0)  # noqa: SIM115 - `Child` closes these
        self.stdout = open(from_it, "rb", buffering=0)  # noqa: SIM115

    def kill(self) -> None:
        if self.known and self.returncode is None:
            with suppress(OSError):
                os.kill(self.pid, _SIGKILL)

    def wait(self) -> None:
        """Collect it. One that was never forked counts as having exited in good order."""
        try:
            self.returncode = (
                os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]) if self.known else 0
            )
        except ChildProcessError:  # it was collected as an orphan
            self.returncode = -_SIGKILL


def allow() -> None:
    """Declare that this whole process is ctxkeep's. A program that imports us is never forked."""
    global _allowed
    _allowed = True


def is_safe() -> bool:
    """Whether this process may fork now. A copy would lack the threads that hold its locks."""
    with suppress(OSError):
        return sys.platform == "linux" and _allowed and len(os.listdir("/proc/self/task")) == 1
    return False


def fork_module(
    argv: Sequence[str], env: Mapping[str, str] | None, inherits: Sequence[int]
) -> ForkedProcess:
    """Start what the `python -P -m MODULE ...` in `argv` would, in a copy of this process."""
    process = ForkedProcess()
    gc.freeze()  # so that collections do not copy the pages that both share
    try:
        if sys.platform == "linux":
            process.pid, process.known = os.fork(), True
            if not process.pid:
                _run_module(argv, env, inherits, process.pipe_ends)
    finally:
        for end in process.pipe_ends:
            os.close(end)
    return process


def _run_module(
    argv: Sequence[str], env: Mapping[str, str] | None, inherits: Sequence[int], ends: Sequence[int]
) -> NoReturn:
    """Give up all that a new process would not have, and run the module."""
    try:
        _attach(*ends)
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, *inherits}:
            with suppress(OSError):  # that of the listing itself
                os.close(descriptor)
        os.chdir("/")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        from setproctitle import setproctitle, setthreadtitle

        # For `ps` and `top`. It also overwrites the parent's variables, so it must come first.
        setproctitle(" ".join(argv))
        setthreadtitle(os.path.basename(argv[0]))
        if env is not None:
            os.environ.clear()
            os.environ.update(env)
        sys.path[:], sys.argv[:] = _SAFE_PATH, argv[3:]
        runpy.run_module(argv[3], run_name="__main__")
        os._exit(0)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)  # never back into the parent's code


def _attach(its_input: int, its_output: int) -> None:
    """Leave the parent's session, and take these pipes as the standard streams."""
    if sys.platform == "linux":
        os.setsid()
    for source, target in (its_input, 0), (its_output, 1), (its_output, 2):
        os.dup2(source, target)


def fork_siblings(pipe_ends: Sequence[str]) -> None:
    """Fork a worker for each pair of descriptors, such as "7,8". This returns in every one.

    Call it before the first thread starts.
    """
    if sys.platform != "linux" or not pipe_ends:
        return
    pairs = [[int(end) for end in pair.split(",")] for pair in pipe_ends]
    supervisor = os.getppid()
    gc.freeze()
    if go_between := os.fork():
        os.waitpid(go_between, 0)
    else:
        _attach(*_fork_each(pairs))
    for end in chain(*pairs):
        os.close(end)
    while os.getppid() != supervisor and os.path.exists(f"/proc/{supervisor}/fd/0"):
        time.sleep(0.002)  # until the go-between has exited


def _fork_each(pairs: list[list[int]]) -> list[int]:
    """Returns in each new process, with its pair. This one exits, so that they are adopted."""
    with suppress(OSError):
        for pair in pairs:
            if sys.platform == "linux" and not os.fork():
                return pair
    os._exit(0)
