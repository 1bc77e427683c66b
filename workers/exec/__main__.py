from ctxkeep.common import system
from ctxkeep.common.processes.worker import Worker
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire.index import Run
from ctxkeep.workers.exec.runner import Runner


def keep(keeping: bool) -> None:
    worker.keeping = keeping


system.adopt_orphans()
worker = Worker("exec", {"exec": 1}, Run)
runner = Runner(Caller(worker.folder, worker.owner), keep)
worker.serve(runner.run, finish=runner.end)
