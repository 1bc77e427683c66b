"""The Python that a host is told to run ctxkeep with."""

import os
import subprocess
import sys

from ctxkeep.common import RELEASE
from ctxkeep.common.settings import Settings


def chosen_python(settings: Settings) -> str:
    """The setting, or else this interpreter. A host's `PATH` may have neither."""
    return os.path.expanduser(settings.python_path) or sys.executable


def runs_this_release(argv: list[str]) -> bool:
    """Whether these arguments start the command line of this release of ctxkeep."""
    return answer([*argv, "--version"]) == f"ctxkeep {RELEASE}"


def answer(argv: list[str]) -> str:
    """The last line that a short command prints, on either stream. Empty if it cannot be run."""
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout or done.stderr).decode(errors="replace").strip().rpartition("\n")[2]
