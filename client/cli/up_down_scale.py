"""Commands about the cluster: watch it, scale it, start it and stop it."""

import os
import threading
import time
from typing import Annotated

import typer

from ctxkeep import checks
from ctxkeep.cli.common import Json, client, console, print_json
from ctxkeep.client import DEADLINE
from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import StoreError, Unavailable
from ctxkeep.common.settings import MAX_EXEC_WORKERS
from ctxkeep.common.transport.folder import Folder
from ctxkeep.common.wire.index import Inspect, Scale, StoreState


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Refresh until Ctrl-C.")] = False,
    as_json: Json = False,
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


def metrics(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve them on this port of 127.0.0.1.")
    ] = None,
) -> None:
    """Print metrics in Prometheus' format."""
    from prometheus_client import generate_latest, start_http_server

    from ctxkeep.monitor.metrics import registry

    collected = registry(client(os.sep).status)
    if port is None:
        print(generate_latest(collected).decode(), end="")
        return
    try:
        server, _ = start_http_server(port, "127.0.0.1", collected)
    except OSError as error:
        raise Unavailable(f"cannot listen on port {port}: {error.strerror}") from None
    print(f"Serving http://127.0.0.1:{server.server_port}/metrics", flush=True)
    while not threading.Event().wait(1):  # an endless wait would not take Ctrl-C on Windows
        pass


def scale(ceiling: Annotated[int, typer.Argument(metavar="N")]) -> None:
    """Set every client's ceiling on exec workers, until the broker exits."""
    checks.integer("N", ceiling, 1, MAX_EXEC_WORKERS)
    with client(os.sep) as ctx:
        ctx.cluster.call(Scale(ceiling), type(None), Limit.after(DEADLINE))
    print(f"Each client now runs up to {ceiling} command{'s' * (ceiling != 1)} at once.")


def up(
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Be the broker, for a service manager.")
    ] = False,
) -> None:
    """Start the broker and the index worker now, rather than at the first call."""
    with client(os.sep) as ctx:
        store = ctx.settings.db_path
        if foreground:
            from ctxkeep.broker.__main__ import run

            folder = Folder.of(store)
            try:
                folder.create()
            except OSError as error:
                raise StoreError(f"cannot use the store {store}: {error}") from None
            run(str(folder.path), store, foreground=True)
        elif error_text := ctx.cluster.call(Inspect(), StoreState, Limit.after(DEADLINE)).error:
            raise StoreError(error_text)
        else:
            print(f"Running, with the store {store}")


def down(
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait.")] = 660,
) -> None:
    """Let running commands finish, then stop the broker and the workers."""
    from ctxkeep import monitor

    stopped = monitor.down(client(os.sep).settings.db_path, Limit.after(wait))
    print("Stopped." if stopped else "Not running.")
