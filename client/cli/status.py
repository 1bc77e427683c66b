"""`ctxkeep status`: the cluster's health."""

import os
import time
from typing import Annotated

import typer

from ctxkeep.cli.shared import JsonOption, client, console, print_json


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Refresh until Ctrl-C.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show every process, queue and figure. Exits with 1 unless healthy. Starts nothing."""
    import msgspec
    from rich.live import Live

    from ctxkeep.cli.status_view import view

    ctx = client(os.sep)
    found = ctx.status()
    if not watch:
        print_json(found) if as_json else console().print(view(found))
        raise typer.Exit(0 if found.healthy else 1)
    while as_json:  # one line a second
        print(msgspec.json.encode(ctx.status()).decode(), flush=True)
        time.sleep(1)
    with Live(view(found), console=console(), screen=True, auto_refresh=False) as live:
        while True:
            live.refresh()
            time.sleep(1)
            live.update(view(ctx.status()))
