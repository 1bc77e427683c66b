"""Keeps a number of worker processes running, and replaces those that die or hang."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ctxkeep.common.processes.child import SUSPECT, Child

if TYPE_CHECKING:  # a supervisor starts its first worker before it loads the messages
    from ctxkeep.common.wire.envelope import ChildReport, Crash, Role

_STABLE = 5.0  # a process that lived this long did not crash on start
_CRASH_LOOP = 5


class Backoff:
    """When to replace a process that died: at once at first, later if it keeps dying young."""

    def __init__(self) -> None:
        self.restarts = 0
        self._streak = 0
        self._not_before = 0.0

    def died(self, uptime: float, now: float) -> None:
        self.restarts += 1
        self._streak = 0 if uptime >= _STABLE else self._streak + 1
        self._not_before = now + min(2.0, 0.02 * (2 ** min(self._streak, 10) - 1))

    def survived(self, uptime: float) -> None:
        if uptime >= _STABLE:
            self._streak = 0

    def ready(self, now: float) -> bool:
        return now >= self._not_before

    @property
    def looping(self) -> bool:
        return self._streak >= _CRASH_LOOP


class WorkerPool:
    """Keeps `wanted` workers of one role running."""

    def __init__(self, role: "Role", spawn: Callable[[], Child], wanted: int = 0) -> None:
        self.role, self.wanted = role, wanted
        self.children: list[Child] = []
        self._spawn = spawn
        self._backoff = Backoff()
        self._last_error, self._never_ran = "", False
        self._crashed: list[Child] = []

    def step(self, now: float) -> list[Child]:
        """Kill hung workers and start missing ones. Returns those that have exited."""
        gone = [child for child in self.children if child.exited.is_set()]
        for child in gone:
            self.children.remove(child)
            if child.crashed:
                self._crashed.append(child)
                self._backoff.died(now - child.started, now)
                self._last_error = child.last_error
                self._never_ran = bool(child.last_error) and not child.beating
        for child in self.children:
            child.kill_if_hung(now)
            self._backoff.survived(now - child.started)
        while len(self.children) < self.wanted and self._backoff.ready(now):
            try:
                self.children.append(self._spawn())
            except OSError as error:
                self._backoff.died(0, now)
                self._last_error, self._never_ran = str(error), True
        return gone

    def take_crashes(self) -> list["Crash"]:
        """The workers that have crashed since this was last asked."""
        from ctxkeep.common.wire.envelope import Crash

        crashed, self._crashed = self._crashed, []
        return [Crash(self.role, child.pid, child.why_it_ended) for child in crashed]

    def report(self, now: float) -> list["ChildReport"]:
        """The state of each worker, or of the crash loop while there is none."""
        from ctxkeep.common.wire.envelope import ChildReport

        restarts, looping = self._backoff.restarts, self._backoff.looping
        if looping and not self.children:
            why = self._last_error, self._never_ran
            return [ChildReport(self.role, None, "crash-loop", 0, 0, restarts, *why)]
        reports = []
        for child in self.children:
            age = max(0, now - child.heard)
            report = ChildReport(
                self.role, child.pid, "running", now - child.started, age, restarts
            )
            if looping:
                report.state, report.last_error = "crash-loop", self._last_error
            elif not child.beating:
                report.state = "starting"
            elif age > SUSPECT:
                report.state = "hung"
            reports.append(report)
        return reports
