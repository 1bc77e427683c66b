"""`ctxkeep claude`: the plugin for Claude Code."""

import click

claude = click.Group("claude", help="Put the plugin into Claude Code.")


@claude.command()
def install() -> None:
    """Install or update the plugin, for all of your projects. Your settings stay."""
    from ctxkeep.claude.install import install

    print(f"Installed in {install()}; restart Claude Code to load it.")


@claude.command()
def uninstall() -> None:
    """Remove the plugin. Sessions and stored text stay."""
    from ctxkeep.claude.install import uninstall

    print("Removed from Claude Code." if uninstall() else "The plugin is not in Claude Code.")
