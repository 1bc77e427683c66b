"""The folders in which hosts keep their settings, plugins and transcripts."""

import os
from pathlib import Path


def claude() -> Path:
    return _home("CLAUDE_CONFIG_DIR", "~/.claude")


def codex() -> Path:
    return _home("CODEX_HOME", "~/.codex")


def pi() -> Path:
    return _home("PI_CODING_AGENT_DIR", "~/.pi/agent")


def _home(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser().absolute()
