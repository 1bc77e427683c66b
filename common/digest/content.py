"""Judges what some output is: from its content, with the command as a hint."""

import re
from collections import Counter
from enum import StrEnum

from ctxkeep.common.digest import command
from ctxkeep.common.digest.command import Intent
from ctxkeep.common.digest.lines import cues
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.maps import diff, hits, outline, paths
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.runs import problems


class OutputKind(StrEnum):
    """What output that is not JSON can be."""

    DIFF = "diff"
    HITS = "hits"
    PATHS = "paths"
    SOURCE = "source"
    TABLE = "table"
    TEXT = "text"
    NOISE = "noise"
    FAILURE = "failure"
    UNKNOWN = "unknown"


_LEVEL = re.compile(r"(?<![\w.])(?:INFO|DEBUG|TRACE|NOTICE|LOG:)(?![\w,)])")
_LOGGED = re.compile(
    r"\[(?i:info|debug|notice)\]|\b(?:level|severity)\"?[=:] ?\"?(?i:info|debug|warn|[1-4]0\b)"
    r"|^npm (?:http|verb|sill)|^\S* ?\.[.sxF]{19}|^(?:cc|gcc|g\+\+|clang|libtool:) .* -[co] "
)
_TIME = re.compile(r"\d\d:\d\d:\d\d")
_ENCODED = re.compile(r"[A-Za-z0-9+/=_-]{60,}")
_PROSE = re.compile(r"[^\W\d_]{1,20}+[,.;:]? |[^\W\d_]{1,40}+[，。、]")
_COMPLAINT = re.compile(r"(?:error|warning)\b|[A-Z]{1,4}\d{3,5}\b")
_NOISY = frozenset({LineKind.PASSED, LineKind.SKIPPED, LineKind.PROGRESS, LineKind.WARNING})
# The share of its text that must look like noise for output to be taken as noise.
_NOISE_SHARE = {Intent.WORK: 0.15, Intent.UNKNOWN: 0.4, Intent.SHOW: 0.6, Intent.MIXED: 0.8}
_LONGEST_LINE = 2000  # on average, in text that has lines


def judge(output: LongOutput) -> OutputKind:
    """What the output is."""
    intent, failed = command.intent(output.origin.command), output.origin.failed
    looked = intent in (Intent.SELECT, Intent.SHOW)
    fits = output.edges.total <= output.limit
    if diff.share(output) > (0.7 if looked or not (failed or intent is Intent.WORK) else 0.95):
        return OutputKind.DIFF
    if failed and not (looked or (intent is Intent.MIXED and fits)):
        is_listing = output.origin.exit_code in (1, None) and paths.share(output) > 0.95
        return OutputKind.PATHS if is_listing and intent is not Intent.WORK else OutputKind.FAILURE
    if paths.share(output) > 0.9:
        return OutputKind.PATHS
    is_lint = intent is not Intent.SELECT and _is_lint(output.reader.sample)
    if not is_lint and intent is not Intent.WORK and hits.share(output) > 0.9:
        return OutputKind.HITS
    if not (intent is Intent.SELECT and fits) and (is_lint or is_noise(output, intent)):
        return OutputKind.FAILURE if failed or reports_failure(output) else OutputKind.NOISE
    if not looked and not fits and reports_failure(output):
        return OutputKind.FAILURE
    if _is_unreadable(output):
        return OutputKind.TEXT if intent is Intent.SELECT and fits else OutputKind.UNKNOWN
    is_source = outline.is_source(output)
    if is_source and outline.has_definitions(output):
        return OutputKind.SOURCE
    if _is_table(outline.sample(output)) and not outline.has_sections(output):
        return OutputKind.TABLE
    if is_source and (fits or not _has_odd_lines(output)):
        return OutputKind.SOURCE
    if fits and (looked or not (_is_monotonous(output) or _is_timed(output))):
        return OutputKind.TEXT
    if not fits and outline.has_sections(output):
        return OutputKind.TEXT
    if _has_odd_lines(output) or _is_timed(output):
        return OutputKind.FAILURE if failed else OutputKind.NOISE
    return OutputKind.UNKNOWN if _is_monotonous(output) else OutputKind.TEXT


def is_selection(output: LongOutput) -> bool:
    """Whether the command picked out just this text."""
    return command.intent(output.origin.command) is Intent.SELECT


def reports_failure(output: LongOutput) -> bool:
    """Whether tests or a build failed, though a pipe may have hidden the exit status."""
    found = output.problems
    if any(problem.family is problems.Family.TEST for problem in found.failures):
        return True
    ending = [line for line in found.alarms if line.number > output.reader.length - 20]
    has_verdict = any(line.kind in (LineKind.SUMMARY, LineKind.STEP_FAILED) for line in ending)
    return has_verdict and any(line.kind is LineKind.FAILURE for line in found.alarms)


def carries_failure(inner: LongOutput) -> bool:
    """Whether text that JSON carries is that of a run that failed."""
    errors = [line for line in inner.problems.alarms if line.kind is LineKind.FAILURE]
    if inner.origin.failed and errors:
        return True
    return reports_failure(inner) or any(cues.is_unmistakable(line.text) for line in errors)


def _is_lint(rows: list[str]) -> bool:
    """Whether the rows are mostly findings. Unlike hits, those have a column, a level or a rule."""
    count = 0
    for row in rows:
        if match := problems.FINDING.match(row):
            has_column = re.search(r"\d[:,]\d", match[0])
            count += bool(has_column or _COMPLAINT.match(row, match.end()))
    return count > 0.6 * len(rows)


def is_noise(output: LongOutput, intent: Intent = Intent.UNKNOWN) -> bool:
    """Whether enough of the text is tests, progress, warnings or a log, or stands under those."""
    rows = output.reader.sample[:: 1 + len(output.reader.sample) // 1000]
    unread = sum(map(len, rows))
    lacking = _NOISE_SHARE.get(intent, 0.5) * unread  # characters of noise that are still to find
    under_noise, long = 0, output.edges.total > output.limit
    for row in rows:
        if not 0 <= lacking < unread:
            break
        start = row[:120]
        # With no time, a level may be from a print that was added in order to be read.
        is_logged = _LOGGED.search(start) or (
            _LEVEL.search(start) and (_TIME.search(start) or long)
        )
        if is_logged or output.reader.kind_of(row[:300].encode()) in _NOISY:
            under_noise = 4
        else:
            under_noise = max(0, under_noise - 1) if row[:1].isspace() else 0
        lacking -= len(row) if under_noise else 0
        unread -= len(row)
    if lacking < 0:
        return True
    is_work = intent is Intent.WORK
    return is_work and (output.census.routine_share > 0.8 or reports_failure(output))


def _is_unreadable(output: LongOutput) -> bool:
    """Whether the output is encoded, or is endless lines that are not prose."""
    head = output.edges.head
    if sum(map(len, _ENCODED.findall(head))) > 0.8 * len(head):
        return True
    if output.edges.total < _LONGEST_LINE * output.reader.length:
        return False
    words = _PROSE.findall(head)
    return len(set(words)) < 30 or sum(map(len, words)) < 0.5 * len(head)


def _is_table(rows: list[str]) -> bool:
    """Whether nearly all rows have as many separators, or have gaps in the same columns."""
    rows = [row for row in rows if row][:400]
    for separator in "\t,|;" if len(rows) >= 10 else "":
        number, count = Counter(row.count(separator) for row in rows).most_common(1)[0]
        if number and count > 0.8 * len(rows):
            return True
    gaps = Counter(gap.end() for row in rows for gap in re.finditer(r"(?<=\S) +(?=\S)", row[:200]))
    padded = sum("  " in row.strip() for row in rows) > 0.8 * len(rows)
    return padded and sum(count > 0.8 * len(rows) for count in gaps.values()) >= 2


def _is_monotonous(output: LongOutput) -> bool:
    """Whether nearly all lines differ only in their numbers."""
    rows = output.reader.sample
    forms = Counter(re.sub(r"\d+", "", "\n".join(rows)).split("\n"))
    return sum(count for _, count in forms.most_common(2)) > 0.95 * len(rows) > 20


def _is_timed(output: LongOutput) -> bool:
    """Whether the output is routine lines that each have a time, as in a log."""
    rows = output.reader.sample
    timed = sum(bool(_TIME.search(row[:60])) for row in rows) > 0.8 * len(rows)
    return timed and output.census.routine_share > 0.8


def _has_odd_lines(output: LongOutput) -> bool:
    return output.census.routine_share > 0.9 and bool(output.census.odd)
