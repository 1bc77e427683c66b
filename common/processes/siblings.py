"""Starts many workers for the price of one, on Linux: the first loads, and forks the others.

Each gets a pair of pipes from the supervisor, which adopts it. From then on it is like any worker.
"""

import gc
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

_SIGKILL = 9


class ForkedProcess:
    """A sibling, as its supervisor sees it. It has what `Child` needs of a Popen."""

    def __init__(self) -> None:
        self.pid = 0  # at first that of the worker which will fork it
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


def fork_siblings(pipe_ends: Sequence[str]) -> None:
    """Fork a worker for each pair of descriptors, such as "7,8". This returns in every one.

    Call it before the first thread starts.
    """
    if sys.platform != "linux" or not pipe_ends:
        return
    pairs = [[int(end) for end in pair.split(",")] for pair in pipe_ends]
    supervisor = os.getppid()
    gc.freeze()  # so that collections do not copy the pages that all of them share
    if go_between := os.fork():
        os.waitpid(go_between, 0)
    else:
        its_input, its_output = _fork_each(pairs)
        os.setsid()
        for source, target in (its_input, 0), (its_output, 1), (its_output, 2):
            os.dup2(source, target)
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
