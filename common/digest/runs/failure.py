"""The digest of a command that failed: the lines that explain the failure.

First comes one problem of each sort, with its heading, its place and its count. The rest of the
room goes to the lines around the heaviest signs of failure.
"""

import re
from collections import Counter
from collections.abc import Iterator

from ctxkeep.common.digest.lines import cues, headings
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.quotation import NEW, Quotation, count_note
from ctxkeep.common.digest.lines.reader import Line, LineReader
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.runs import files, growth, problems
from ctxkeep.common.digest.runs.growth import Direction, Extension
from ctxkeep.common.digest.runs.problems import Family, Problem
from ctxkeep.common.digest.runs.steps import Steps

_WEIGHT = {
    LineKind.FAILURE: 1.0,
    LineKind.SUMMARY: 0.7,
    LineKind.TROUBLE: 0.4,
    LineKind.SUSPECT: 0.5,
    LineKind.MENTION: 0.27,
    LineKind.WARNING: 0.1,
}
_LOGGED = re.compile(r"(?:.{0,40} )?ERROR (?!\S+::)")
_ODD_WEIGHT = 0.6
_FIRST_WEIGHT = 1.3  # of the first problem of its sort, against other signs
_NEW_WEIGHT = 2.0
_ELSEWHERE = 0.15  # the share of its weight that a line keeps outside the step that failed
_NEAR = 40  # lines before the end of its step at which a seed is halfway down to _FAR
_FAR = 0.6
_REPEAT = 0.7  # the nth line of a shape weighs n ** -_REPEAT
_CROWD = 0.1  # the same for the nth line of a kind
_VERDICT_WEIGHT = 1.0
_END_WEIGHT = 0.1  # of the last line, when it is not the end of a failed step
_LIGHTEST = 0.025  # anything lighter is noise, and not worth the room even if there is some
_SORTS_SHARE = 0.75  # of the room, up to which one problem of each sort is quoted
_BLOCKS_SHARE = 0.5  # of the room, up to which those problems get their whole blocks
_REPEATS_SHARE = 0.8  # the same for the other problems, if they are few
_MOST_REPEATS = 30
_MOST_BLOCKS = 8
_INDEX_SHARE = 0.55
_FEWEST_LINES = 8  # in fewer, lines are too long to be the unit of choice
_FLOOD = 10_000  # problems, among which there is no room for a mere hint
_MOST_HINTS = 300
_MOST_ODD = 30
_MOST_COUNTED = 6  # each count reads the whole output
_MOST_COMPARED = 1 << 20  # bytes of output with errors in which odd lines are still sought


def digest(output: LongOutput) -> str | None:
    """Quote the evidence, if some line stands out."""
    reader, found = output.reader, output.problems
    if reader.length < _FEWEST_LINES:
        return None
    odd = _odd_lines(output)
    if not (found.alarms or found.reported or odd):
        return None
    is_flood = len(output.problems.reported) > _FLOOD
    hints = [] if is_flood else reader.find(cues.HINTS, _MOST_HINTS, far=()).lines
    marked = sorted({line.number: line for line in hints + found.alarms}.values())
    steps = Steps(reader, marked)
    firsts = _first_of_each_sort(output, steps)
    seeds = [*_ends(reader, steps), *_signs(reader, marked, steps), *_new(output)]
    seeds += (_both_ways(line, _ODD_WEIGHT * _nearness(steps, line)) for line in odd)
    seeds += (
        _both_ways(
            line, _FIRST_WEIGHT * _WEIGHT.get(line.kind, _ODD_WEIGHT) * _nearness(steps, line)
        )
        for line in firsts
    )
    repeats = _few_repeats(output, steps)
    notes = _notes(output, firsts)

    def quote(room: int) -> str:
        quotation = Quotation(reader, room, output.language)
        quotation.notes = notes
        for line in [*firsts, *odd[: 0 if firsts else 5]]:
            lines = headings.located(reader, line)
            quotation.add(lines, keep=int(room * (1 - _SORTS_SHARE)))
        for line in firsts[:_MOST_BLOCKS]:
            quotation.add(headings.block(reader, line), keep=int(room * (1 - _BLOCKS_SHARE)))
        for line in repeats:
            quotation.add(headings.located(reader, line), keep=int(room * (1 - _REPEATS_SHARE)))
        growth.grow(reader, quotation, seeds, _LIGHTEST)
        return str(quotation)

    text = quote(output.room)
    failing = files.count(reader, _relevant(output, steps, found.failures))
    if len(failing) < 2 or all(file in text for file in failing):
        return text
    index = files.index(
        failing, int(output.room * _INDEX_SHARE), output.language, exact=found.complete
    )
    return f"{quote(output.room - len(index) - 1)}\n{index}"


def _odd_lines(output: LongOutput) -> list[Line]:
    """The lines that are unlike the rest, where nearly all the rest is routine."""
    has_error = any(line.kind is LineKind.FAILURE for line in output.problems.alarms)
    if (has_error and output.reader.size > _MOST_COMPARED) or output.census.routine_share < 0.8:
        return []
    lines = (output.reader.line(template.first) for template in output.census.odd[:200])
    odd = [line for line in lines if line and line.kind not in cues.DULL]
    return [] if has_error and len(odd) > _MOST_ODD else odd[:_MOST_ODD]


def _relevant(output: LongOutput, steps: Steps, reported: list[Problem]) -> list[Problem]:
    """The problems of the steps that failed. Mere remarks count only where there is little else."""
    reported = [problem for problem in reported if steps.of(problem.line).failed]
    if 2 * len(reported) > output.reader.length:
        return reported
    has_error = any(line.kind is LineKind.FAILURE for line in output.problems.alarms)
    keep_remarks = not (has_error or steps.verdicts)
    return [problem for problem in reported if keep_remarks or problem.line.kind in cues.ALARMS]


def _first_of_each_sort(output: LongOutput, steps: Steps) -> list[Line]:
    """One line for each sort of problem: new failures, failed tests, errors, then findings."""
    reported = _relevant(output, steps, output.problems.reported)
    tests = [problem for problem in reported if problem.family is Family.TEST]
    if tests:  # what the code under test logged is seldom why a test failed
        reported = [problem for problem in reported if not _LOGGED.match(problem.line.text)]
    if any(problem.family is Family.MESSAGE for problem in reported):
        reported = [p for p in reported if p.family in (Family.MESSAGE, Family.FINDING)]
    counts = problems.counts_by_sort(reported)
    firsts = {problem.sort: problem for problem in reversed(reported)}

    most = max(counts.values(), default=0)

    def order(problem: Problem) -> tuple[float, ...]:
        kind = problem.line.kind
        return (
            kind not in cues.ALARMS,
            kind is LineKind.WARNING,
            counts[problem.sort] < most,  # the commonest often has the cause of them all
            counts[problem.sort] > 1,
            -_nearness(steps, problem.line),
        )

    numbers = [problem.line.number for problem in sorted(firsts.values(), key=order)]
    new = sorted(output.new)
    numbers = [*new[:5], *(test.line.number for test in tests[:2]), *numbers[:100], *new[5:20]]
    lines = map(output.reader.line, dict.fromkeys(numbers))
    return [line for line in lines if line]


def _few_repeats(output: LongOutput, steps: Steps) -> list[Line]:
    """Every problem, if they are few enough to be mended one by one. Copies are left out."""
    reported = _relevant(output, steps, output.problems.reported)
    has_tests = any(problem.family is Family.TEST for problem in reported)
    distinct = {
        (problem.line.text, problem.line.number * has_tests): problem.line.number
        for problem in reversed(reported)
        if problem.family is not Family.TITLE and not _LOGGED.match(problem.line.text)
    }
    numbers = sorted(distinct.values()) if len(distinct) <= _MOST_REPEATS else []
    return [line for line in map(output.reader.line, numbers) if line]


def _notes(output: LongOutput, firsts: list[Line]) -> dict[int, str]:
    """The counts and marks that follow some lines."""
    found, language = output.problems, output.language
    counts = problems.counts_by_sort(found.reported)
    copies = Counter(problem.line.text for problem in found.reported)
    by_number = {problem.line.number: problem for problem in found.reported}
    notes, counted = {}, 0
    for line in firsts:
        if (problem := by_number[line.number]).family is Family.TEST:
            continue  # tests are counted by file
        count, exact = counts[problem.sort], found.complete
        same = count == copies[problem.line.text]
        if same and count > 1 and not exact and (counted := counted + 1) <= _MOST_COUNTED:
            count, exact = max(count, output.reader.count(line.text)), output.reader.whole
        notes[line.number] = count_note(count, language, exact=exact, same=same)
    return notes | dict.fromkeys(output.new, NEW(language))


def _ends(reader: LineReader, steps: Steps) -> Iterator[Extension]:
    """Seed the start and the end of the output, and the end of each failed step of a CI job."""
    for earlier, line in enumerate(steps.verdicts):
        yield growth.seed(line, _VERDICT_WEIGHT / (1 + 0.3 * earlier), Direction.BACK)
    if last := reader.line(reader.length):
        yield growth.seed(last, _END_WEIGHT if steps.verdicts else 1.0, Direction.BACK)
    if first := reader.line(1):
        yield growth.seed(first, 0.05, Direction.DOWN)


def _signs(reader: LineReader, marked: list[Line], steps: Steps) -> Iterator[Extension]:
    """Seed the lines that look like failures. The first of a shape weighs most."""
    seen: set[str] = set()
    shapes: Counter[str] = Counter()
    kinds: Counter[tuple[LineKind, int]] = Counter()
    for line in marked:
        if line.kind not in cues.SIGNS:
            continue
        message = line.text
        if len(message) < growth.SHORT and (below := reader.line(line.number + 1)):
            message += below.text
        if message in seen:
            continue
        seen.add(message)
        shapes[shape := growth.shape(message)] += 1
        kinds[crowd := (line.kind, steps.of(line).last)] += 1
        weight = _WEIGHT[line.kind] * _nearness(steps, line)
        yield _both_ways(line, weight / (shapes[shape] ** _REPEAT * kinds[crowd] ** _CROWD))


def _new(output: LongOutput) -> Iterator[Extension]:
    """Seed the failures that the last run did not have, and the details under their titles."""
    reported = output.problems.reported
    new = [problem for problem in reported if problem.line.number in output.new]
    names = {problems.short_name(problem.message) for problem in new}
    inside, rank = False, 0
    for problem in reported if new else ():
        if problem.family in (Family.TEST, Family.TITLE):
            inside = problems.short_name(problem.message) in names
        if (inside or problem.line.number in output.new) and (
            line := output.reader.line(problem.line.number)
        ):
            rank += 1
            yield growth.seed(line, _NEW_WEIGHT / rank**_CROWD, Direction.DOWN)


def _nearness(steps: Steps, line: Line) -> float:
    """The share of its weight that a line keeps: most near the end of a step that failed."""
    step = steps.of(line)
    share = _FAR + (1 - _FAR) / (1 + (step.last - line.number) / _NEAR)
    return share if step.failed else share * _ELSEWHERE


def _both_ways(line: Line, weight: float) -> Extension:
    return growth.seed(line, weight, Direction.DOWN, Direction.UP)
