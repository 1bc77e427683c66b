"""Stops a store's cluster."""

import time
from contextlib import closing, suppress

import psutil

from ctxkeep.cluster.versions import ask_to_exit
from ctxkeep.common.deadline import STORE_IDLE_TIMEOUT, Deadline
from ctxkeep.common.errors import DeadlineExceeded, Error
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.transport.folder import ClusterFolder
from ctxkeep.common.wire.index import FinishErasing


def down(store: str, deadline: Deadline) -> bool:
    """Let running work finish, and wait for the broker to exit. Returns whether one was running."""
    folder = ClusterFolder.of(store)
    if (address := folder.address()) is None or address.process() is None:
        return False
    with closing(Caller(folder, "")) as caller, suppress(Error):
        caller.call(FinishErasing(), type(None), deadline.unless_idle(STORE_IDLE_TIMEOUT))
    asked = False
    while process := address.process():
        if deadline.left <= 0:
            raise DeadlineExceeded("commands are still running; the cluster stops when they end")
        if not asked and not (asked := ask_to_exit(folder, deadline.at_most(5))):
            with suppress(psutil.Error):  # it is hung; what is stored survives this
                process.kill()
        time.sleep(0.01)
    return True
