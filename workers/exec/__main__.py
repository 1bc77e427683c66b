from ctxkeep.common import system
from ctxkeep.common.processes.worker import Worker
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire.exec import RunCommand
from ctxkeep.workers.exec.runner import Runner


def set_holding(holds_background: bool) -> None:
    worker.holds_background = holds_background


system.adopt_orphans()
worker = Worker("exec", {"exec": 1}, RunCommand)
runner = Runner(Caller(worker.folder, worker.owner), set_holding)
worker.serve(runner.run, finish=runner.end)
