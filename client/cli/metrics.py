"""`ctxkeep metrics`: the cluster's health, for Prometheus."""

import os
import threading

import click

from ctxkeep import checks
from ctxkeep.client import Client
from ctxkeep.common.errors import Unavailable

_STATUS_WAIT = 6.0  # seconds; with the figures' wait, it is under the 10 that Prometheus allows


@click.command()
@click.option("--port", type=int, metavar="PORT", help="Serve them on this port of 127.0.0.1.")
def metrics(port: int | None) -> None:
    """Print metrics in Prometheus' format."""
    from prometheus_client import generate_latest, start_http_server

    from ctxkeep.monitor.metrics import registry
    from ctxkeep.monitor.status import figures

    ctx = Client(os.sep)
    collected = registry(
        lambda: ctx.status(deadline=_STATUS_WAIT), lambda: figures(ctx.settings.db_path)
    )
    if port is None:
        print(generate_latest(collected).decode(), end="")
        return
    checks.integer("port", port, 0, 65535)
    try:
        server, _ = start_http_server(port, "127.0.0.1", collected)
    except OSError as error:
        raise Unavailable(f"cannot listen on port {port}: {error.strerror}") from None
    print(f"Serving http://127.0.0.1:{server.server_port}/metrics", flush=True)
    while not threading.Event().wait(1):  # an endless wait would not take Ctrl-C on Windows
        pass
