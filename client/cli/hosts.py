"""`ctxkeep claude`, `codex`, `opencode` and `pi`: put ctxkeep into a host, and take it out."""

from importlib import import_module

import click


def add_bridge_command(host: click.Group) -> None:
    """Give a host's group the command that its plugin runs when it knows of no interpreter."""

    @host.command(hidden=True)
    def bridge() -> None:
        import_module(f"ctxkeep.{host.name}.bridge").main()


def _host(name: str, title: str, thing: str) -> click.Group:
    """The commands for the host whose installer is `ctxkeep.NAME.install`."""
    group = click.Group(name, help=f"Put the {thing} into {title}.")

    @group.command(help=f"Install or update the {thing}, for all projects. Your settings stay.")
    def install() -> None:
        place = import_module(f"ctxkeep.{name}.install").install()
        print(f"Installed in {place}; restart {title} to load it.")

    @group.command(help="Remove what `install` added. Sessions and stored text stay.")
    def uninstall() -> None:
        removed = import_module(f"ctxkeep.{name}.install").uninstall()
        print(f"Removed from {title}." if removed else f"`install` has added nothing to {title}.")

    return group


claude = _host("claude", "Claude Code", "plugin")
codex = _host("codex", "Codex", "MCP server")
opencode = _host("opencode", "OpenCode", "plugin")
pi = _host("pi", "pi", "extension")
add_bridge_command(opencode)
add_bridge_command(pi)
