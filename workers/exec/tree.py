"""A command and all that it starts, as this operating system contains them."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from ctxkeep.common.shells import Launch
from ctxkeep.common.wire.exec import RunCommand

if sys.platform == "win32":
    from ctxkeep.workers.exec.tree_windows import WindowsTree as Tree
else:
    from ctxkeep.workers.exec.tree_posix import PosixTree as Tree

__all__ = ["Tree", "drain", "start_tree", "stop_tree"]

_SETTLE = 0.05  # for helpers such as `> >(tee log)`, which end just after the shell


def start_tree(run: RunCommand, launch: Launch) -> Tree:
    """Start the command, and a thread that feeds it its input if it has any."""
    env = run.env | dict(launch.variables)
    if not (data := launch.input or run.input):
        stdin = subprocess.DEVNULL if run.stdin is None else _descriptor(run.stdin)
        return Tree(launch.argv, run.cwd, env, stdin, run.umask)
    reading, writing = os.pipe()

    def feed() -> None:
        with suppress(OSError), open(writing, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=feed, daemon=True).start()
    try:
        return Tree(launch.argv, run.cwd, env, reading, run.umask)
    finally:
        os.close(reading)


def drain(tree: Tree, take: Callable[[bytes], None], seconds: float = _SETTLE) -> None:
    """Pass on the tree's output until it has ended, or for so many seconds."""
    until = time.monotonic() + seconds
    while time.monotonic() < until and tree.alive():
        take(tree.read(0.005))
    take(tree.rest())


def stop_tree(tree: Tree, take: Callable[[bytes], None], grace: float) -> None:
    """Ask the tree's processes to end, and kill what is left after `grace` seconds."""
    tree.terminate()
    drain(tree, take, grace)
    if tree.alive():
        tree.kill()
        drain(tree, take)


@cache
def _descriptor(handle: int) -> int:
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.open_osfhandle(handle, os.O_RDONLY)
    return handle
