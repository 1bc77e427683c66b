"""`ctxkeep pi`: the extension for pi."""

import typer

app = typer.Typer(no_args_is_help=True, help="Put the extension into pi.")


@app.command()
def install() -> None:
    """Install or update the extension. None of pi's settings change."""
    from ctxkeep.pi.install import plugin

    plugin().install()
    print(f"Installed in {plugin().folder}; restart pi to load it.")


@app.command()
def uninstall() -> None:
    """Remove the extension. Sessions and stored text stay."""
    from ctxkeep.pi.install import plugin

    print("Removed from pi." if plugin().uninstall() else "The extension is not in pi.")


@app.command(hidden=True)
def bridge() -> None:
    """What the extension runs when it knows of no interpreter."""
    from ctxkeep.pi.bridge import main

    main()
