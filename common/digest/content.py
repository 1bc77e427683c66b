"""Recognises the kinds of output, by their content and with the command as a hint.

`kinds.KINDS` tries these in order, so each need only tell its kind from those that come later.
"""

import re
from collections import Counter

from ctxkeep.common.commands.intent import Intent
from ctxkeep.common.digest.lines import cues
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.maps import diff, hits, outline, paths
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.runs import problems
from ctxkeep.common.text import html

_LEVEL = re.compile(r"(?<![\w.])(?:INFO|DEBUG|TRACE|NOTICE|LOG:)(?![\w,)])")
_LOGGED = re.compile(
    r"\[(?i:info|debug|notice)\]|\b(?:level|severity)\"?[=:] ?\"?(?i:info|debug|warn|[1-4]0\b)"
    r"|^npm (?:http|verb|sill)|^\S* ?\.[.sxF]{19}|^(?:cc|gcc|g\+\+|clang|libtool:) .* -[co] "
)
_ENCODED = re.compile(r"[A-Za-z0-9+/=_-]{60,}")
_PROSE = re.compile(r"[^\W\d_]{1,20}+[,.;:]? |[^\W\d_]{1,40}+[，。、]")
_COMPLAINT = re.compile(r"(?:error|warning)\b|[A-Z]{1,4}\d{3,5}\b")
_NOISY = frozenset({LineKind.PASSED, LineKind.SKIPPED, LineKind.PROGRESS, LineKind.WARNING})
# The share of its text that must look like noise for output to be taken as noise.
_NOISE_SHARE = {Intent.WORK: 0.15, Intent.UNKNOWN: 0.4, Intent.SHOW: 0.6, Intent.MIXED: 0.8}
_WORTH_TRIMMING = 0.8  # of its size, at most, is left of output that could be shown whole
_LONGEST_LINE = 2000  # on average, in text that has lines


def is_json(output: LongOutput) -> bool:
    return output.document is not None


def has_routine(output: LongOutput) -> bool:
    """Whether it is worth taking out the routine lines, and the rest can then be shown."""
    if output.asked_for:
        may_trim = not is_short_selection(output) and is_noise(output, output.intent)
    else:
        may_trim = output.intent is Intent.MIXED or not (
            output.origin.failed or _hides_failure(output)
        )
    if not may_trim or output.trimmed is None:
        return False
    return not output.fits or len(output.trimmed.text) < _WORTH_TRIMMING * output.edges.total


def is_page(output: LongOutput) -> bool:
    """Whether it is a web page, perhaps after the headers that came with it."""
    head, tail = output.edges.head, output.edges.tail.lower()
    start = html.PAGE_START.search(head)
    is_all = start and (not head[: start.start()].strip() or "</html>" in tail)
    return bool(is_all) and not status_means_failure(output)


def is_diff(output: LongOutput) -> bool:
    """Whether it is a diff. A test's failure may quote one, so a run needs a larger share."""
    may_be_run = not output.asked_for and (output.origin.failed or output.intent is Intent.WORK)
    return diff.share(output) > (0.95 if may_be_run else 0.7)


def is_paths(output: LongOutput) -> bool:
    """Whether it is a listing. `find` exits with 1 for a folder that it cannot read."""
    if not status_means_failure(output):
        return paths.share(output) > 0.9
    may_be_listing = output.origin.exit_code in (1, None) and output.intent is not Intent.WORK
    return may_be_listing and paths.share(output) > 0.95


def is_hits(output: LongOutput) -> bool:
    if status_means_failure(output) or output.intent is Intent.WORK:
        return False
    return hits.share(output) > 0.9 and not _is_lint(output)


def is_run(output: LongOutput) -> bool:
    """Whether it is from tests, a build or anything else that failed or is mostly noise."""
    if status_means_failure(output):
        return True
    if not is_short_selection(output) and (_is_lint(output) or is_noise(output, output.intent)):
        return True
    return not output.asked_for and not output.fits and reports_failure(output)


def is_failure(output: LongOutput) -> bool:
    """Whether it is a run that failed, and not just short text that quotes one."""
    if status_means_failure(output) or _hides_failure(output):
        return True
    return not output.fits and reports_failure(output)


def is_unreadable(output: LongOutput) -> bool:
    """Whether it is encoded, or is endless lines that are not prose."""
    head = output.edges.head
    if sum(map(len, _ENCODED.findall(head))) > 0.8 * len(head):
        return True
    if output.edges.total < _LONGEST_LINE * output.reader.length:
        return False
    words = _PROSE.findall(head)
    return len(set(words)) < 30 or sum(map(len, words)) < 0.5 * len(head)


def is_source(output: LongOutput) -> bool:
    """Whether it is code. Without definitions, lines that look like code may be data or a log."""
    if not outline.is_source(output):
        return False
    if outline.has_definitions(output):
        return True
    return not is_table(output) and (output.fits or not _has_odd_lines(output))


def is_table(output: LongOutput) -> bool:
    has_structure = outline.has_sections(output) or outline.is_tree(output)
    return _has_columns(outline.sample(output)) and not has_structure


def is_log(output: LongOutput) -> bool:
    """Whether it is routine lines that have times, or among which a few stand out."""
    return not _is_document(output) and (_has_odd_lines(output) or _is_timed(output))


def is_text(output: LongOutput) -> bool:
    return _is_document(output) or not _is_monotonous(output)


def is_short_selection(output: LongOutput) -> bool:
    """Whether the command picked out just this text, and it can be shown whole."""
    return output.intent is Intent.SELECT and output.fits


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


def status_means_failure(output: LongOutput) -> bool:
    """Whether the command failed, and did not merely miss one of the things that it was to show."""
    shows = output.asked_for or (output.intent is Intent.MIXED and output.fits)
    return output.origin.failed and not shows


def _hides_failure(output: LongOutput) -> bool:
    return output.intent is Intent.WORK and reports_failure(output)


def _is_document(output: LongOutput) -> bool:
    """Whether it is to be read: short, and asked for or varied; or long, and has a structure."""
    if not output.fits:
        return outline.has_sections(output) or outline.is_tree(output)
    return output.asked_for or not (_is_monotonous(output) or _is_timed(output))


def _is_lint(output: LongOutput) -> bool:
    """Whether the rows are mostly findings. Unlike hits, those have a column, a level or a rule."""
    rows, count = output.reader.sample, 0
    for row in rows if output.intent is not Intent.SELECT else ():
        if match := problems.FINDING.match(row):
            has_column = re.search(r"\d[:,]\d", match[0])
            count += bool(has_column or _COMPLAINT.match(row, match.end()))
    return count > 0.6 * len(rows)


def is_noise(output: LongOutput, intent: Intent = Intent.UNKNOWN) -> bool:
    """Whether enough of the text is tests, progress, warnings or a log, or stands under those."""
    rows = output.reader.sample[:: 1 + len(output.reader.sample) // 1000]
    unread = sum(map(len, rows))
    lacking = _NOISE_SHARE.get(intent, 0.5) * unread  # characters of noise that are still to find
    under_noise, long = 0, not output.fits
    for row in rows:
        if not 0 <= lacking < unread:
            break
        start = row[:120]
        # With no time, a level may be from a print that was added in order to be read.
        is_logged = _LOGGED.search(start) or (
            _LEVEL.search(start) and (cues.TIME.search(start) or long)
        )
        if is_logged or output.reader.kind_of(row[:300].encode()) in _NOISY:
            under_noise = 4
        else:
            under_noise = max(0, under_noise - 1) if row[:1].isspace() else 0
        lacking -= len(row) if under_noise else 0
        unread -= len(row)
    if lacking < 0:
        return True
    if intent is not Intent.WORK:
        return False
    return reports_failure(output) or (
        output.census.routine_share > 0.8 and not outline.is_tree(output)
    )


def _has_columns(rows: list[str]) -> bool:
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
    timed = sum(bool(cues.TIME.search(row[:60])) for row in rows) > 0.8 * len(rows)
    return timed and output.census.routine_share > 0.8


def _has_odd_lines(output: LongOutput) -> bool:
    return output.census.routine_share > 0.9 and bool(output.census.odd)
