"""Checks for the MCP SDK, which is an extra, before the server is loaded."""

import re
import sys
from importlib import metadata

from ctxkeep.common.errors import Unavailable

OLDEST, TOO_NEW = (2, 4), (3, 0)  # as in the extra `mcp` of pyproject.toml
REQUIREMENT = f"mcp>={OLDEST[0]}.{OLDEST[1]},<{TOO_NEW[0]}"


def check() -> None:
    """Raise Unavailable, with what to install, unless a version that we can use is there."""
    try:
        version = metadata.version("mcp")
    except metadata.PackageNotFoundError:
        version = ""
    if not OLDEST <= tuple(map(int, re.findall(r"\d+", version)[:2])) < TOO_NEW:
        raise Unavailable(
            f"the MCP server needs {REQUIREMENT}, and this Python has {version or 'none'}."
            f' Run `{sys.executable} -m pip install "ctxkeep[mcp]"`,'
            f' or with pipx `pipx inject ctxkeep "{REQUIREMENT}"`'
        )
