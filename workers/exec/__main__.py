from ctxkeep.broker import system
from ctxkeep.broker.caller import Caller
from ctxkeep.broker.requests import Run
from ctxkeep.broker.worker import Worker
from ctxkeep.workers.exec.runner import Runner


def keep(keeping: bool) -> None:
    worker.keeping = keeping


system.adopt_orphans()
worker = Worker("exec", {"exec": 1}, Run)
runner = Runner(Caller(worker.folder, worker.owner), keep)
worker.serve(runner.run, finish=runner.end)
