"""The process that owns one client's workers.

It exists so that the client's own process need not become a subreaper or take signals. It starts
as many workers as the broker has use for, replaces dead and hung ones, ends what they leave
behind, and takes everything with it when the client goes.
"""

import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, cast

from ctxkeep.common import system
from ctxkeep.common.processes.child import Child, spawn, stop_children
from ctxkeep.common.processes.lifeline import BEAT, Lifeline
from ctxkeep.common.processes.pool import WorkerPool

if TYPE_CHECKING:
    from ctxkeep.common.wire.envelope import Role


class Supervisor:
    """Runs a pool of workers for each role. `first` is the role that is needed at once.

    `stdin` is an inherited handle to pass on, for the standard input of commands.
    """

    def __init__(
        self, folder: str, owner: str, first: "Role", ceiling: int, restarts: int, stdin: int | None
    ) -> None:
        self._stdin = stdin
        self._folder, self._owner, self._ceiling, self._restarts = folder, owner, ceiling, restarts
        self._started = time.monotonic()
        self._last_exit = self._started if restarts else 0
        self._lifeline = Lifeline()
        self._abandoned: deque[str] = deque(maxlen=256)
        self._wake: Callable[[], None] = lambda: None
        self._pools: dict[Role, WorkerPool] = {}
        self._resize(first, 1)

    def run(self) -> None:
        system.adopt_orphans()
        self._step()
        # These take as long to load as Python does, so the first worker is on its way meanwhile.
        from ctxkeep.common.transport.folder import ClusterFolder
        from ctxkeep.common.transport.uplink import Uplink
        from ctxkeep.common.wire.envelope import SetPoolSize

        self._uplink = Uplink(ClusterFolder(self._folder), self._report)
        self._wake = self._uplink.wake
        self._lifeline.listen(self._abandon, self._wake)
        reported = 0.0
        while not self._lifeline.closed.is_set():
            self._lifeline.beat()
            if self._step() or time.monotonic() - reported > BEAT:
                self._report()
                reported = time.monotonic()
            for message, _ in self._uplink.receive(0.02 if self._lacks_workers() else 0.1):
                if isinstance(message, SetPoolSize):
                    for role, count in message.counts.items():
                        self._resize(role, count)
        self._uplink.close()
        workers = self._workers()
        stop_children(workers, timeout=8)
        self._sweep(workers)

    def _resize(self, role: "Role", count: int) -> None:
        pool = self._pools.get(role) or WorkerPool(role, partial(self._spawn, role))
        pool.wanted, self._pools = count, self._pools | {role: pool}  # another thread reads them

    def _spawn(self, role: str) -> Child:
        process = spawn(f"ctxkeep.workers.{role}", self._folder, self._owner, handle=self._stdin)
        child = Child(process, self._lifeline.key, lambda: self._wake())
        for id in list(self._abandoned):
            child.tell(id)
        return child

    def _lacks_workers(self) -> bool:
        return any(len(pool.children) < pool.wanted for pool in self._pools.values())

    def _workers(self) -> list[Child]:
        return [child for pool in self._pools.values() for child in pool.children]

    def _abandon(self, id: str) -> None:
        self._abandoned.append(id)
        for worker in self._workers():
            worker.tell(id)

    def _step(self) -> bool:
        """Bring each pool to its size. Returns whether the set of workers changed."""
        before, now = self._workers(), time.monotonic()
        if gone := [child for pool in self._pools.values() for child in pool.step(now)]:
            self._last_exit = time.monotonic()
            self._sweep(gone)
        return self._workers() != before

    def _sweep(self, gone: list[Child]) -> None:
        """End the commands of workers that were killed. On Windows their Job Objects did."""
        killed = [worker for worker in gone if worker.crashed]
        if sys.platform == "win32" or not killed:
            return
        for worker in killed:
            for group in list(worker.groups):
                with suppress(OSError):
                    os.killpg(group, signal.SIGKILL)
        spare = {worker.pid for worker in self._workers() if not worker.exited.is_set()}
        orphans = partial(system.descendants, lambda child: child not in spare)
        system.kill_all(orphans)
        for orphan in orphans():
            system.reap(orphan.pid)

    def _report(self) -> None:
        from ctxkeep.common.wire.envelope import SupervisorReport

        now = time.monotonic()
        workers = [report for pool in self._pools.values() for report in pool.report(now)]
        report = SupervisorReport(
            self._owner, os.getpid(), self._started, self._restarts, self._ceiling, workers
        )
        report.last_exit = self._last_exit
        report.crashes = [crash for pool in self._pools.values() for crash in pool.take_crashes()]
        self._uplink.send(report)


if __name__ == "__main__":
    folder, owner, first, ceiling, restarts, handle = sys.argv[1:]
    stdin = int(handle) if handle else None
    Supervisor(folder, owner, cast("Role", first), int(ceiling), int(restarts), stdin).run()
    os._exit(0)
