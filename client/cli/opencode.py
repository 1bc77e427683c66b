"""`ctxkeep opencode`: the plugin for OpenCode."""

import click

opencode = click.Group("opencode", help="Put the plugin into OpenCode.")


@opencode.command()
def install() -> None:
    """Install or update the plugin. None of OpenCode's settings change."""
    from ctxkeep.opencode.install import plugin

    plugin().install()
    print(f"Installed in {plugin().folder}; restart OpenCode to load it.")


@opencode.command()
def uninstall() -> None:
    """Remove the plugin. Sessions and stored text stay."""
    from ctxkeep.opencode.install import plugin

    print("Removed from OpenCode." if plugin().uninstall() else "The plugin is not in OpenCode.")


@opencode.command(hidden=True)
def bridge() -> None:
    """What the plugin runs when it knows of no interpreter."""
    from ctxkeep.opencode.bridge import main

    main()
