"""`ctxkeep up`, `down` and `scale`: start, stop and size the cluster."""

import os

import click

from ctxkeep import checks
from ctxkeep.client import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import StoreError
from ctxkeep.common.settings import MAX_EXEC_WORKERS
from ctxkeep.common.transport.folder import ClusterFolder
from ctxkeep.common.wire.control import Scale
from ctxkeep.common.wire.index import Inspect, StoreState


@click.command()
@click.argument("ceiling", type=int, metavar="N")
def scale(ceiling: int) -> None:
    """Set every client's ceiling on exec workers, until the broker exits."""
    checks.integer("N", ceiling, 1, MAX_EXEC_WORKERS)
    with Client(os.sep) as ctx:
        ctx.cluster.call(Scale(ceiling), type(None), Deadline.after(None))
    print(f"Each client now runs up to {ceiling} command{'s' * (ceiling != 1)} at once.")


@click.command()
@click.option("--foreground", is_flag=True, help="Be the broker, for a service manager.")
def up(foreground: bool) -> None:
    """Start the broker and the index worker now, rather than at the first call."""
    with Client(os.sep) as ctx:
        store = ctx.settings.db_path
        if foreground:
            from ctxkeep.broker.__main__ import run

            folder = ClusterFolder.of(store)
            try:
                folder.create()
            except OSError as error:
                raise StoreError(f"cannot use the store {store}: {error}") from None
            run(str(folder.path), store, foreground=True)
        elif error_text := ctx.cluster.call(Inspect(), StoreState, Deadline.after(None)).error:
            raise StoreError(error_text)
        else:
            print(f"Running, with the store {store}")


@click.command()
@click.option("--wait", type=float, default=660, metavar="SECONDS", help="How long to wait.")
def down(wait: float) -> None:
    """Let running commands finish, then stop the broker and the workers."""
    stopped = shutdown.down(Client(os.sep).settings.db_path, Deadline.after(wait))
    print("Stopped." if stopped else "Not running.")
