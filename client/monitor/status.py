"""Gathers the status of a store's cluster from its broker, its index worker and the OS."""

import time
from contextlib import closing, suppress

import psutil

from ctxkeep.common import system
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import Cancelled, Error
from ctxkeep.common.processes.child import SUSPECT
from ctxkeep.common.system import store_size
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.transport.folder import ClusterFolder
from ctxkeep.common.transport.surroundings import Surroundings
from ctxkeep.common.wire.control import GetStatus
from ctxkeep.common.wire.conversation import GetFigures
from ctxkeep.common.wire.index import Inspect, StoreState
from ctxkeep.common.wire.ledger import Figures
from ctxkeep.common.wire.status import ProcessStatus, Status

NOT_RUNNING = "not running; the first call starts it"


def status(store: str, deadline: Deadline) -> Status:
    """The status of the cluster. One that is not running, or is hung, is not healthy."""
    folder = ClusterFolder.of(store)
    address = folder.address()
    if address is None or address.process() is None:
        found = Status(problems=[NOT_RUNNING])
    elif address.surroundings.apart_from(here := Surroundings.here()):
        found = Status(problems=["the broker runs in another network namespace"])
    else:
        try:
            found = _ask(folder, deadline)
            if limits := ", ".join(address.surroundings.tighter_than(here)):
                problem = f"it was started with a low limit on {limits}; the next call replaces it"
                found.problems.append(problem)
        except Cancelled:
            raise
        except Error as error:
            found = Status(problems=[f"the broker does not answer: {error}"])
            found.processes = [ProcessStatus("broker", address.pid, "hung")]
    for process in found.processes:
        with suppress(psutil.Error):
            process.memory = psutil.Process(process.pid).memory_info().rss if process.pid else None
    for job in found.jobs:
        job.program = system.program_name(job.pid)
    found.store, found.store_bytes, found.healthy = store, store_size(store), not found.problems
    return found


def figures(store: str) -> Figures | None:
    """The sums of the last 30 days' requests. None unless the cluster runs and answers."""
    folder = ClusterFolder.of(store)
    if (address := folder.address()) and address.process():
        with suppress(Error), closing(Caller(folder, "")) as caller:
            request = GetFigures(None, time.time() - 30 * 86_400)
            return caller.call(request, Figures, Deadline.after(3))
    return None


def _ask(folder: ClusterFolder, deadline: Deadline) -> Status:
    """Ask the index worker and the broker. Silence counts against them, and slowness does not."""
    deadline = deadline.unless_idle(SUSPECT)
    with closing(Caller(folder, "")) as caller:
        try:
            state = caller.call(Inspect(), StoreState, deadline.at_most(deadline.left / 2))
        except Error:
            state = None
        found = caller.call(GetStatus(), Status, deadline)
    if state is None:
        found.problems.append("the index worker does not answer")
    else:
        found.backlog = state.backlog
        found.problems += [state.error] if state.error else []
    return found
