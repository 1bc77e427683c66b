"""`ctxkeep status`: the cluster's health."""

import os
import sys
import time

import click
import msgspec

from ctxkeep.cli.shared import console, json_option, print_json
from ctxkeep.client import Client


@click.command()
@click.option("--watch", is_flag=True, help="Refresh until Ctrl-C.")
@json_option
def status(watch: bool, as_json: bool) -> None:
    """Show running commands, queues and processes. Exits with 1 unless healthy. Starts nothing."""
    from rich.live import Live

    from ctxkeep.cli.status_view import fitted, view

    ctx = Client(os.sep)
    found = ctx.status()
    if not watch:
        print_json(found) if as_json else console().print(view(found))
        sys.exit(0 if found.healthy else 1)
    while as_json:  # one line a second
        print(msgspec.json.encode(ctx.status()).decode(), flush=True)
        time.sleep(1)
    with Live(console=(screen := console()), screen=True, auto_refresh=False) as live:
        while True:
            live.update(fitted(view(found), screen), refresh=True)
            time.sleep(1)
            found = ctx.status()
