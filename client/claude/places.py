"""Where Claude Code keeps its files."""

import os
from pathlib import Path


def config_folder() -> Path:
    """The folder with the user's settings, plugins and transcripts."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()
