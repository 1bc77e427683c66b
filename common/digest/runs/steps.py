"""The steps of a CI job, and which of them failed. Other output is a single step that failed."""

import re
from bisect import bisect_left
from typing import NamedTuple

from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.reader import Line, LineReader

_MOST_SOUGHT = 8  # failed steps whose start is looked for


class Step(NamedTuple):
    """A run of lines that one command of a job printed."""

    last: int
    failed: bool


class Steps:
    """Finds the steps from the lines that a CI system prints as each one ends."""

    def __init__(self, reader: LineReader, marked: list[Line]) -> None:
        self.verdicts = [line for line in marked if line.kind is LineKind.STEP_FAILED]
        steps = [Step(line.number, False) for line in marked if line.kind is LineKind.STEP_PASSED]
        steps += [Step(line.number, True) for line in self.verdicts]
        for verdict in self.verdicts[:_MOST_SOUGHT]:
            after = max((step.last for step in steps if step.last < verdict.number), default=0)
            if start := reader.last_with(_opening(verdict), after, verdict.number):
                steps.append(Step(start - 1, False))
        self._steps = [*sorted(steps), Step(reader.length + 1, not self.verdicts)]

    def of(self, line: Line) -> Step:
        """The step that a line is in."""
        return self._steps[bisect_left(self._steps, line.number, key=lambda step: step.last)]


def _opening(verdict: Line) -> str:
    """Text of the line with which the step began."""
    named = re.match(r'The command "([^"]{1,40})', verdict.text)
    return f"$ {named[1]}" if named else "##[group]Run "
