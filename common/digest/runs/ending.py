"""Tells whether a run reached its own end, so that what it does not report is really gone."""

import re
from enum import Enum, auto

from ctxkeep.common.digest.lines import cues
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.reader import Line
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.runs.problems import Family, Problem

_LAST_LINES = 40
_STATUS_OF_A_STOP = range(124, 166)  # of `timeout`, and of a shell whose program was killed
_STOPS_EARLY = re.compile(r"(?:^|\s)--?(?:x|exitfirst|maxfail|bail|fail-?fast)\b")
# After these a tool may still print its totals, but has not done all of its work.
_UNFINISHED = re.compile(
    r"stopping after \d|Interrupted|KeyboardInterrupt|INTERNALERROR|ERROR collecting|^Bail out!"
    r"|^panic: |\[(?:build|setup) failed\]|Test suite failed to run|crashed while running"
    r"|too many errors|compilation terminated|prevented further checking|^[#ℹ] cancelled [1-9]"
    r"|signal: \d+, SIG|Fatal Python error"
)
_CRASH = re.compile(
    r"Traceback \(most recent|\b(?:Killed|Terminated|Aborted)\b|Segmentation fault|core dumped"
    r"|(?i:out of memory|timed out)|Exception in thread|Unhandled [Ee]xception|^Node\.js v\d"
)
_TOTALS = re.compile(
    r"\b\d+ (?:\w+ )?(?:passed|passing|failed|failing|failures?|errors?|problems?|offenses?)\b"
    r"|^[#ℹ] (?:pass|fail) +\d|^Ran \d+ tests?|\b(?:Failures|Failed): +\d|^FAILED \(|^FAIL$"
    r"|\bBUILD SUCCESS|^All checks passed|^Success: no issues|^\s*Finished `?\w+`? (?:profile )?\["
)
_FAILED = re.compile(
    r"(\d{1,9}) (?:\w+ )?(?:failed|failing|failures?|errors?)\b(?![:=])"
    r"|(?:^[#ℹ] fail|(?i:failures|errors|failed)[:=]) *(\d{1,9})"
)
_ONE_FAILURE = re.compile(r"E |>|FAILED [^(]|\S+::")  # its message can have any words
_PACKAGE = re.compile(r"(?:ok +|FAIL|\? +)\t")  # Go gives no totals, but a line for each of these
_BUILD_STOPPED = re.compile(r"make(?:\[\d+\])?: \*\*\*|to rerun pass|BUILD FAIL|build stopped")


class End(Enum):
    """How it is known that a run came to its own end."""

    TOTALS = auto()  # it printed them
    STATUS = auto()  # it exited in an ordinary way, and nothing shows that it broke off


def of(output: LongOutput, failures: list[Problem]) -> End | None:
    """None unless the run ended by itself, and the failures that were read are all that it had."""
    origin, call, found = output.origin, output.call, output.problems
    if origin.stopped or origin.exit_code in _STATUS_OF_A_STOP or not found.complete:
        return None
    last = _last_lines(output)
    if any(_UNFINISHED.search(cues.bare(line.text)) for line in found.alarms + last):
        return None
    if _STOPS_EARLY.search(call.command) if failures else _ends_in_error(output, last):
        return None
    if totals := _totals(output, last):
        counts = (int(one or other) for row in totals for one, other in _FAILED.findall(row))
        return End.TOTALS if max(counts, default=0) <= len(failures) else None
    if totals is None or (call.is_filtered if origin.failed else call.hides_status):
        return None
    if last and _PACKAGE.match(last[0].text):
        return End.TOTALS
    of_tests = bool(failures) and failures[0].family is Family.TEST
    ends_with_a_report = bool(last) and last[0].kind in cues.ALARMS
    return End.STATUS if ends_with_a_report or not of_tests else None


def stopped_at_a_step(output: LongOutput) -> bool:
    """Whether a build tool gave up at the step that failed, and left the later ones untried."""
    return any(_BUILD_STOPPED.search(line.text) for line in output.problems.alarms)


def _last_lines(output: LongOutput) -> list[Line]:
    """The last lines that are not blank, from the end up."""
    length = output.reader.length
    lines = map(output.reader.line, range(length, max(0, length - _LAST_LINES), -1))
    return [line for line in lines if line and line.kind is not LineKind.BLANK]


def _ends_in_error(output: LongOutput, last: list[Line]) -> bool:
    """Whether a run with no failure that we can name went wrong all the same."""
    return output.origin.failed or any(line.kind is LineKind.FAILURE for line in last)


def _totals(output: LongOutput, last: list[Line]) -> list[str] | None:
    """The lines with totals that no test follows. None if the run crashed after them all."""
    top = last[-1].number if last else 0
    totals: list[str] = []
    for line in last + [line for line in reversed(output.problems.alarms) if line.number < top]:
        text = cues.bare(line.text)
        if line.kind is LineKind.PASSED or (totals and line.number < top):
            break
        if _TOTALS.search(text) and not _ONE_FAILURE.match(text):
            totals.append(text)
        elif not totals and line.number >= top and _CRASH.search(text):
            return None
    return totals
