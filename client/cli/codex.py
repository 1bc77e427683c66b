"""`ctxkeep codex`: the MCP server in Codex."""

import click

codex = click.Group("codex", help="Put the MCP server into Codex.")


@codex.command()
def install() -> None:
    """Add or update the server, for all of your projects. Your settings and comments stay."""
    from ctxkeep.codex.install import install

    print(f"Installed in {install()}; restart Codex to load it.")


@codex.command()
def uninstall() -> None:
    """Remove what `install` added. Sessions and stored text stay."""
    from ctxkeep.codex.install import uninstall

    print("Removed from Codex." if uninstall() else "`install` has added nothing to Codex.")
