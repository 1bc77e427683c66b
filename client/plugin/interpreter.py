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
    try:
        said = subprocess.run(
            [*argv, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return False
    return said.stdout.split() == [b"ctxkeep", RELEASE.encode()]
