"""The list of commands. Each module loads its heavy libraries only when its command runs."""

from collections.abc import Callable
from typing import Annotated

import typer

from ctxkeep import __version__
from ctxkeep.cli import claude, codex, dsh
from ctxkeep.cli.digest import digest
from ctxkeep.cli.doctor import doctor
from ctxkeep.cli.exec import exec_
from ctxkeep.cli.forget_prune import forget, prune
from ctxkeep.cli.index import index
from ctxkeep.cli.list import list_
from ctxkeep.cli.mcp import mcp
from ctxkeep.cli.metrics import metrics
from ctxkeep.cli.replay import replay
from ctxkeep.cli.search_read import read, search
from ctxkeep.cli.stats import stats
from ctxkeep.cli.status import status
from ctxkeep.cli.up_down_scale import down, scale, up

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
        options = {"ignore_unknown_options": command is search}  # as in `search '->'`
        name = command.__name__.rstrip("_")
        app.command(name, rich_help_panel=panel, context_settings=options)(command)


_add("Run and look up", exec_, digest, index, search, read, list_)
_add("Stored text", forget, prune, stats, replay)
_add("Watch", status, metrics, doctor)
_add("Operate", scale, up, down)
_add("Hosts", mcp)
app.add_typer(claude.app, name="claude", rich_help_panel="Hosts")
app.add_typer(codex.app, name="codex", rich_help_panel="Hosts")
app.add_typer(dsh.app, name="dsh", rich_help_panel="Hosts")
