"""The list of commands. Each module loads its heavy libraries only when its command runs."""

from collections.abc import Callable
from typing import Annotated

import typer

from ctxkeep import __version__
from ctxkeep.cli import doctor, dsh, replay
from ctxkeep.cli import forget_prune as stored
from ctxkeep.cli import index as files
from ctxkeep.cli import search_read as use
from ctxkeep.cli import up_down_scale as operate

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _version(asked: bool) -> None:
    if asked:
        print(f"ctxkeep {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Keeps an LLM agent's context small and loses nothing."""


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        options = {"ignore_unknown_options": command is use.search}  # as in `search '->'`
        name = command.__name__.rstrip("_")
        app.command(name, rich_help_panel=panel, context_settings=options)(command)


_add("Run and look up", use.exec_, files.index, use.search, use.read, stored.list_)
_add("Stored text", stored.forget, stored.prune, stored.stats, replay.replay)
_add("Watch", operate.status, operate.metrics, doctor.doctor)
_add("Operate", operate.scale, operate.up, operate.down)
_add("Hosts", use.mcp)
app.add_typer(dsh.app, name="dsh", rich_help_panel="Hosts")
