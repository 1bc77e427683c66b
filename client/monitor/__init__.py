"""Looks at a store's cluster, or stops it, without ever starting it."""

import time
from contextlib import closing, suppress

import psutil

from ctxkeep.broker.health import Process, Status
from ctxkeep.cluster.caller import ask_to_exit
from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import Cancelled, DeadlineExceeded, Error
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.transport.folder import Folder, store_size
from ctxkeep.common.wire.index import GetStatus, Inspect, StoreState

NOT_RUNNING = "not running; the first call starts it"


def status(store: str, limit: Limit) -> Status:
    folder = Folder.of(store)
    address = folder.address()
    if address is None or address.process() is None:
        found = Status(problems=[NOT_RUNNING])
    else:
        try:
            found = _ask(folder, limit)
        except Cancelled:
            raise
        except Error as error:
            found = Status(problems=[f"the broker does not answer: {error}"])
            found.processes = [Process("broker", address.pid, "hung")]
    for process in found.processes:
        with suppress(psutil.Error):
            process.memory = psutil.Process(process.pid).memory_info().rss if process.pid else None
    found.store, found.store_bytes, found.healthy = store, store_size(store), not found.problems
    return found


def _ask(folder: Folder, limit: Limit) -> Status:
    with closing(Caller(folder, "")) as caller:
        try:
            state = caller.call(Inspect(), StoreState, limit.at_most(min(1.5, limit.left / 2)))
        except Error:
            state = None
        found = caller.call(GetStatus(), Status, limit.at_most(1.5))
    if state is None:
        found.problems.append("the index worker does not answer")
    else:
        found.backlog = state.backlog
        found.problems += [state.error] if state.error else []
    return found


def down(store: str, limit: Limit) -> bool:
    """Let running work finish, and wait for the broker to exit. Returns whether one was running."""
    folder = Folder.of(store)
    if (address := folder.address()) is None or address.process() is None:
        return False
    asked = False
    while process := address.process():
        if limit.left <= 0:
            raise DeadlineExceeded("commands are still running; the cluster stops when they end")
        if not asked and not (asked := ask_to_exit(folder, limit.at_most(5))):
            with suppress(psutil.Error):  # it is hung; what is stored survives this
                process.kill()
        time.sleep(0.01)
    return True
