"""Where pi loads the extension from."""

from pathlib import Path

from ctxkeep import host_homes
from ctxkeep.plugin.drop_in import DropIn
from ctxkeep.plugin.installation import Installation


def plugin() -> DropIn:
    """ctxkeep's place among the user's extensions."""
    return DropIn("pi", Path(__file__).with_name("bundle"), host_homes.pi() / "extensions")


def install() -> Path:
    return plugin().install()


def uninstall() -> bool:
    return plugin().uninstall()


def installations() -> list[Installation]:
    return plugin().installations()
