"""Where OpenCode loads the plugin from."""

import os
from pathlib import Path

from ctxkeep.plugin.drop_in import DropIn
from ctxkeep.plugin.installation import Installation


def plugin() -> DropIn:
    """ctxkeep's place among the user's plugins. The host follows XDG on every system."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    bundle = Path(__file__).with_name("bundle")
    return DropIn("opencode", bundle, config / "opencode/plugins", needs_loader=True)


def install() -> Path:
    return plugin().install()


def uninstall() -> bool:
    return plugin().uninstall()


def installations() -> list[Installation]:
    return plugin().installations()
