"""Where pi loads the extension from."""

import os
from pathlib import Path

from ctxkeep.plugin.drop_in import DropIn
from ctxkeep.plugin.installation import Installation


def plugin() -> DropIn:
    """ctxkeep's place among the user's extensions."""
    agent = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()
    return DropIn("pi", Path(__file__).with_name("bundle"), agent / "extensions")


def installations() -> list[Installation]:
    """The extension, if it is installed."""
    return plugin().installations()
