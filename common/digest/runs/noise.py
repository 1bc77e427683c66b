"""The digest of a log or a run that is too long to show: errors, ending, warnings and rare lines.

Common lines are counted, each template after one example.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ctxkeep.common.digest.lines import cues, headings
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.quotation import Quotation, count_note
from ctxkeep.common.digest.lines.reader import Line, LineReader
from ctxkeep.common.digest.lines.templates import Template
from ctxkeep.common.digest.maps.overview import MOST_NAMED
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.runs import files, problems
from ctxkeep.common.digest.runs.problems import Family

_REMARKS = frozenset({LineKind.WARNING, LineKind.SKIPPED})
_FAR_REMARKS = ("warn", "skipped")
_MOST_REMARKS = 2000
_MOST_SORTS = 60
_MOST_RARE = 600
_MOST_EXAMPLES = 6
_ENDING = 12  # lines
_DETAILS = 25  # lines under an error
_PREAMBLE = 15  # lines before the first test, in which a runner describes itself
_FEWEST_INDEXED = 20  # findings
_INDEX_ROOM = 900
_GAP = 36  # characters of a marker
_MOST_MISFITS = 30
_MOST_TWINS = 3  # lines of a rare template that are each shown


def digest(output: LongOutput) -> str:
    """Quote what is unlike the rest. It outgrows the room only to list records and exceptions."""
    reader, index, exceptions = output.reader, findings_by_file(output), _exceptions(output)
    room = output.room - len(index)
    listing = sum(len(line.text) + _GAP for line in exceptions)
    quotation = Quotation(
        reader, min(room + listing, output.limit - len(index)), output.language, stamps=True
    )
    errors, warnings = _problems(output, quotation)
    examples, rare = _by_template(output, quotation, {line.number for line in exceptions})

    for line in errors:
        quotation.add(headings.located(reader, line), keep=room // 2)
    for line in _ending(reader):
        if line not in errors + warnings:
            quotation.notes.pop(line.number, None)
        quotation.add(headings.named(reader, line), keep=room // 3)
    quotation.add(output.complaints, keep=room // 3)
    for line in errors[:3]:
        for detail in _details(reader, line):
            quotation.add([detail], keep=room // 3)
    for line in warnings:
        quotation.add(headings.located(reader, line), keep=room // 4)
    for line in examples:
        lines = [line] if line.kind in cues.DULL else headings.named(reader, line)
        quotation.add(lines, keep=room // 4)
    misfits = 0
    for line in [*errors, *exceptions, *rare, *warnings]:
        if (misfits := misfits + (not quotation.add(headings.named(reader, line)))) > _MOST_MISFITS:
            break
    return str(quotation) + index


def findings_by_file(output: LongOutput) -> str:
    """A last line that counts the findings in each file, if there are many. Otherwise empty."""
    found = output.problems
    findings = [problem for problem in found.reported if problem.family is Family.FINDING]
    by_file = files.count(output.reader, findings)
    if len(by_file) < 2 or len(findings) < _FEWEST_INDEXED:
        return ""
    return "\n" + files.index(by_file, _INDEX_ROOM, output.language, exact=found.complete)


def _exceptions(output: LongOutput) -> list[Line]:
    """The names of records, and the rows unlike nearly all others. Events are counted instead."""
    reader = output.reader

    def is_row(line: Line | None) -> bool:
        return bool(
            line and not cues.TIME.search(line.stamp + line.text) and _is_news(reader, line)
        )

    rows = list(filter(is_row, headings.record_names(reader, MOST_NAMED)))
    for template in output.census.exceptions:
        if is_row(reader.line(template.first)):
            rows += filter(None, map(reader.line, template.lines))
    return rows


def _is_news(reader: LineReader, line: Line) -> bool:
    has_words = any(map(str.isalnum, line.text))
    return has_words and line.kind not in cues.DULL and not _belongs_to_another(reader, line)


def _problems(output: LongOutput, quotation: Quotation) -> tuple[list[Line], list[Line]]:
    """The first error and the first warning of each sort, the rarest first. Notes their counts."""
    reader, found = output.reader, output.problems
    remarks = reader.find(_REMARKS, _MOST_REMARKS, far=_FAR_REMARKS)
    sorts = {line.number: (line, _sort(line)) for line in found.alarms + remarks.lines}
    sorts |= {problem.line.number: (problem.line, problem.sort) for problem in found.reported}
    counts = Counter(sort for _, sort in sorts.values())
    copies = Counter(line.text for line, _ in sorts.values())
    firsts = {sorts[number][1]: sorts[number][0] for number in sorted(sorts, reverse=True)}
    exact = found.complete and remarks.complete
    errors: list[Line] = []
    warnings: list[Line] = []
    for sort in sorted(firsts, key=lambda sort: (counts[sort], firsts[sort].number)):
        first = firsts[sort]
        chosen = errors if first.kind is LineKind.FAILURE else warnings
        if len(chosen) < _MOST_SORTS and (line := reader.line(first.number)):
            chosen.append(line)
            same = copies[first.text] == counts[sort]
            note = count_note(counts[sort], output.language, exact=exact, same=same)
            quotation.notes[line.number] = note
    return errors, warnings


def _sort(line: Line) -> str:
    text = cues.bare(line.text)
    if line.kind is LineKind.SKIPPED:  # by its reason, if it gives one
        return "skipped" + problems.sort_of(text.lower().partition("skip")[2])
    return problems.sort_of(text)


def _by_template(
    output: LongOutput, quotation: Quotation, listed: set[int]
) -> tuple[list[Line], list[Line]]:
    """Examples of common lines, and the rare lines that are not `listed`. Notes their counts."""
    reader, census = output.reader, output.census
    groups: dict[LineKind | int, Template] = {}
    rare: list[tuple[Line, int]] = []
    for template, is_rare in [
        *((template, False) for template in census.routine),
        *((template, True) for template in census.odd),
    ]:
        if not (line := reader.line(template.first)) or line.number in listed:
            continue
        if line.kind in (LineKind.PASSED, LineKind.PROGRESS):
            group = groups.setdefault(line.kind, Template(line.number))
            group.first, group.count = min(group.first, line.number), group.count + template.count
        elif not _is_news(reader, line):
            continue
        elif not is_rare:
            groups[line.number] = template
        elif len(rare) < _MOST_RARE:
            twins = template.lines[1:] if template.count <= _MOST_TWINS else []
            rare.append((line, template.count - len(twins)))
            rare += ((twin, 1) for twin in map(reader.line, twins) if twin)
    tests = groups.get(LineKind.PASSED)
    if tests and tests.first <= _PREAMBLE:
        rare = [(line, count) for line, count in rare if line.number > tests.first]
    total = sum(group.count for group in groups.values())
    common = sorted(groups.values(), key=lambda group: -group.count)
    # A routine line that is far less common than the others may be news.
    seldom = [group for group in common[_MOST_EXAMPLES:] if group.count < total // 100]
    examples = [(reader.line(g.first), g.count) for g in common[:_MOST_EXAMPLES]]
    others = [*rare, *((reader.line(g.first), g.count) for g in reversed(seldom[-10:]))]
    for line, count in examples + others:
        if line:
            note = count_note(count, output.language, exact=census.complete)
            quotation.notes.setdefault(line.number, note)
    return [line for line, _ in examples if line], [line for line, _ in others if line]


def _belongs_to_another(reader: LineReader, line: Line) -> bool:
    """Whether the line is a problem, which is counted by sort, or stands by a problem or a test."""
    if line.kind in cues.ALARMS | _REMARKS or problems.FINDING.match(line.text):
        return True
    depth = headings.indent(line.text)
    below = reader.line(line.number + 1)
    if below and below.kind in _REMARKS and line.text.endswith(":"):
        return True
    if below and below.kind in (LineKind.PASSED, *_REMARKS) and headings.indent(below.text) > depth:
        return True
    heading = headings.heading(reader, line, within=12) if depth else None
    if any(headings.EXCERPT.match(part.text) for part in (line, heading) if part):
        return True
    return heading is not None and heading.kind in (LineKind.PASSED, *_REMARKS) and depth < 12


def _ending(reader: LineReader) -> Iterator[Line]:
    """The last lines, from the end up to where the output is routine."""
    shapes: set[str] = set()
    for number in range(reader.length, max(0, reader.length - _ENDING), -1):
        if not (line := reader.line(number)) or line.kind is LineKind.BLANK:
            continue
        if headings.EXCERPT.match(line.text):
            break
        shape = problems.sort_of(line.text)
        is_routine = line.kind in (LineKind.PASSED, LineKind.PROGRESS) or line.text[:1].isspace()
        if shapes and (is_routine or line.stamp or shape in shapes):
            break
        shapes.add(shape)
        yield line


def _details(reader: LineReader, error: Line) -> Iterator[Line]:
    """The lines under an error that belong to it, such as a traceback."""
    lines = map(reader.line, range(error.number + 1, reader.length + 1))
    for line in islice(lines, _DETAILS):
        if line is None or line.stamp or line.kind not in cues.DETAILS:
            break
        if problems.sort_of(line.text) == problems.sort_of(error.text):
            break
        if line.kind is not LineKind.LIBRARY_FRAME:
            yield line
