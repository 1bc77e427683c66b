"""The hosts that ctxkeep goes into. Each one's commands and its check in `doctor` follow from here.

A host NAME has the module `ctxkeep.NAME.install`, with `install`, `uninstall` and `installations`.
"""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import click


class Host(NamedTuple):
    """One host's registration."""

    name: str
    title: str
    thing: str  # what is installed
    has_bridge: bool = False  # its plugin runs `ctxkeep.NAME.bridge`
    place: click.Option | None = None  # says where, for a host that has several set-ups
    install_options: tuple[click.Option, ...] = ()

    @property
    def installer(self) -> ModuleType:
        return import_module(f"ctxkeep.{self.name}.install")


HOSTS = (
    Host("claude", "Claude Code", "plugin"),
    Host("codex", "Codex", "MCP server"),
    Host(
        "dsh",
        "DeepSeek Harness",
        "plugin",
        has_bridge=True,
        place=click.Option(
            ["--profile"], required=True, metavar="NAME", help="The profile, in DSH_HOME or ~/.dsh."
        ),
        install_options=(
            click.Option(["--language"], type=click.Choice(["en", "zh"]), help="For the model."),
        ),
    ),
    Host("opencode", "OpenCode", "plugin", has_bridge=True),
    Host("pi", "pi", "extension", has_bridge=True),
)


def commands_of(host: Host) -> click.Group:
    """`ctxkeep NAME install` and `uninstall`."""
    group = click.Group(host.name, help=f"Put the {host.thing} into {host.title}.")
    place = [host.place] if host.place else []

    @group.command(params=[*place, *host.install_options])
    def install(**options: str) -> None:
        """Install or update it. Your settings stay."""
        print(f"Installed in {host.installer.install(**options)}; restart {host.title} to load it.")

    @group.command(params=[*place])
    def uninstall(**options: str) -> None:
        """Remove what `install` added. Sessions and stored text stay."""
        removed = host.installer.uninstall(**options)
        where = next(iter(options.values()), host.title)
        print(f"Removed from {where}." if removed else f"`install` has added nothing to {where}.")

    if host.has_bridge:

        @group.command(hidden=True)
        def bridge() -> None:
            """Serve a plugin that knows of no interpreter."""
            import_module(f"ctxkeep.{host.name}.bridge").main()

    return group
