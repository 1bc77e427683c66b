"""`ctxkeep cancel`: stops a running command or job."""

import os
import time
from contextlib import closing

import click

from ctxkeep import checks
from ctxkeep.client import Client
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import NotFound
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.transport.folder import ClusterFolder
from ctxkeep.common.wire.control import GetStatus, StopCommand
from ctxkeep.common.wire.status import Status


@click.command()
@click.argument("id")
def cancel(id: str) -> None:
    """Stop a command or a job that `status` lists. Its caller is told why."""
    id, until = checks.text("id", id, 64).strip(), Deadline.after(None)
    folder = ClusterFolder.of(Client(os.sep).settings.db_path)
    address = folder.address()
    with closing(Caller(folder, "")) as caller:
        if not (address and address.process() and caller.call(StopCommand(id), bool, until)):
            raise NotFound(f"nothing is running as {id!r}; `ctxkeep status` lists what is")
        while any(command.id == id for command in caller.call(GetStatus(), Status, until).commands):
            time.sleep(0.05)
    print("Stopped.")
