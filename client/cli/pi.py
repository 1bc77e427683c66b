"""`ctxkeep pi`: the extension for pi."""

import click

pi = click.Group("pi", help="Put the extension into pi.")


@pi.command()
def install() -> None:
    """Install or update the extension. None of pi's settings change."""
    from ctxkeep.pi.install import plugin

    plugin().install()
    print(f"Installed in {plugin().folder}; restart pi to load it.")


@pi.command()
def uninstall() -> None:
    """Remove the extension. Sessions and stored text stay."""
    from ctxkeep.pi.install import plugin

    print("Removed from pi." if plugin().uninstall() else "The extension is not in pi.")


@pi.command(hidden=True)
def bridge() -> None:
    """What the extension runs when it knows of no interpreter."""
    from ctxkeep.pi.bridge import main

    main()
