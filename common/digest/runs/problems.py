"""Reads the errors, failed tests and findings of some output: what each says, and where.

A finding is a line that starts with a place in a file, as compilers and linters print them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from itertools import islice
from typing import NamedTuple

from ctxkeep.common.digest.lines import cues, headings
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.reader import Line, LineReader


class Family(Enum):
    """What a problem is. Tools report one failure in several ways, so one family is counted."""

    TEST = 1
    FINDING = 2
    MESSAGE = 3
    TITLE = 4  # the heading of a failed test's details, or a file with failed tests


class Problem(NamedTuple):
    """A line that reports something wrong."""

    line: Line
    family: Family
    file: str
    message: str  # a test's name, or the text without its place
    sort: str  # the same for problems that differ only in names and numbers


class Problems(NamedTuple):
    """All that some output reports."""

    alarms: list[Line]
    reported: list[Problem]
    failures: list[Problem]  # each failure once
    complete: bool  # false if there were too many to read them all

    @property
    def remarks(self) -> list[Problem]:
        """The failures that a run can have and still succeed: a linter's, but for warnings."""
        findings = (problem for problem in self.failures if problem.family is Family.FINDING)
        return [problem for problem in findings if problem.line.kind is not LineKind.WARNING]


FINDING = re.compile(
    rf"\s*+(?:\[\w+\] )?{headings.FILE}(?::\[?\d++(?:[:,]\d++)?[\]:]| ?\(\d++(?:,\d++)?\):"
    r"|:\d++:\d++ -) ++(?=\S)|\s++\d++:\d++ {2,}+(?=\S)"
)
_ARROW = re.compile(rf"\s*+--> {headings.FILE}:\d")  # the place of the message above it
_TEST = re.compile(
    r"(?:FAILED|ERROR) (\S+?\.\w+(?:::\S+?(?:\[.*?\])?)?)(?= - |$)"
    r"|(\S+::\S+(?:\[.*\])?) (?:FAILED|ERROR)\b|\s*+--- FAIL: (\S+)|\s*+not ok \d++ (?:- )?(.+)"
    r"|test (\S+) \.\.\. FAILED|(?:FAIL|ERROR): (\w+ \(.+\))|\s++● (?!Console)(.+)"
    r"|\s*+[✖✘✗] (?!\d+ problem|failing tests)(.+?)(?: \([\d.]+ ?m?s\))?$|rspec \S+ # (.+)"
    r"|\[  FAILED  \] (\w+\.\S+)|\[ERROR\] (\S+).* <<< (?:FAILURE|ERROR)!$|(\S+ > .+) FAILED$"
    r"| FAIL  (\S+ > .+)"
)
_ORDINAL = re.compile(r"not ok (\d+)")  # tells apart tests that have one title
_TITLE = re.compile(rf"_{{3,}}+ (.+) _{{3,}}+$|\s*+[✕×] (.+)|\s*+FAIL ++{headings.FILE}")
_RULE = re.compile(r"^(?:\w+:? |error\[)?([A-Z]{1,4}\d{3,5})\b|\[(-W[\w=+-]+)\]$|  ([@\w/-]+)$")
_VALUES = re.compile(
    r"""(?<!\w)(?:'[^']*+'|"[^"]*+"|`[^`']*+[`']|‘[^’]*+’|«[^»]*+»|“[^”]*+”)"""
    r"|(?<![\w./\\-])(?![\w.]*(?:Error|Exception)\b)[A-Za-z.-]*+[\d_/\\][\w./\\-]*+"
)
_NOT_A_FINDING = re.compile(r"in \S+$|\w+$|note: |(?:required|instantiated) from ")
_SMALL = 1 << 20  # bytes, up to which every alarm is worth reading
_MOST_ALARMS = 3000
_SAMPLED_ALARMS = 300
_MOST_FINDINGS = 20_000
_FAILURES = frozenset({LineKind.FAILURE})


def read(reader: LineReader) -> Problems:
    """Find the problems. Of a flood, a sample from all over the output."""
    small = reader.size <= _SMALL
    alarms, complete = reader.find(cues.ALARMS, _MOST_ALARMS if small else _SAMPLED_ALARMS)
    errors = sum(line.kind is LineKind.FAILURE for line in alarms)
    if not complete and 3 * errors < len(alarms):  # a flood of lesser signs has filled the sample
        more = reader.find(_FAILURES, _SAMPLED_ALARMS // 3, far=("fatal", "panic", "error:"))
        alarms = sorted({line.number: line for line in alarms + more.lines}.values())
    findings: list[Problem] = []
    if small or share_of_findings(reader.sample) > 0.25:
        findings = list(islice(_findings(reader), _MOST_FINDINGS))
    by_number = {p.line.number: p for p in [*findings, *_errors(reader, alarms, findings)]}
    reported = [by_number[number] for number in sorted(by_number)]
    complete = complete and len(findings) < _MOST_FINDINGS
    return Problems(alarms, reported, _each_failure_once(reported), complete)


def share_of_findings(rows: list[str]) -> float:
    """The share of the rows that start with a place in a file."""
    return sum(bool(FINDING.match(cues.bare(row))) for row in rows) / max(1, len(rows))


def sort_of(message: str) -> str:
    """A message's rule, or else its words without names and numbers."""
    if rule := _RULE.search(message):
        return rule[rule.lastindex or 0]
    return " ".join(without_values(message[:200]).split()[:14])


def without_values(message: str) -> str:
    """The message with `#` for each quoted name, path and number."""
    return " ".join(_VALUES.sub("#", message).split())


def short_name(test: str) -> str:
    """A test's name without its file and class, which its title may spell in another way."""
    name, bracket, parameters = test.partition("[")
    return re.split(r"::|\.", name)[-1] + bracket + parameters


def _findings(reader: LineReader) -> Iterator[Problem]:
    kinds: dict[tuple[str, str], LineKind] = {}
    heading = before = ""
    for number, row in reader.rows():
        text = cues.bare(row)
        above, before = before, text
        if ":" in text and (match := FINDING.match(text)):
            message = text[match.end() :]
        elif "--> " in text and above[:1].strip() and (match := _ARROW.match(text)):
            number, row, message, text = number - 1, above, above, f"{above} {text}"
        else:
            heading = text if text[:1].strip() else heading
            continue
        if _NOT_A_FINDING.match(message):
            continue
        sort = sort_of(message)
        if (key := (sort, message[:5])) not in kinds:
            kinds[key] = cues.classify(row[:300])
        file = match["file"] or (heading if " " not in heading else "")
        if kinds[key] not in (LineKind.FRAME, LineKind.LIBRARY_FRAME, LineKind.PASSED):
            yield Problem(Line(number, text, kinds[key]), Family.FINDING, file, message, sort)


def _errors(reader: LineReader, alarms: list[Line], findings: list[Problem]) -> Iterator[Problem]:
    """The failed tests and error messages among the alarms."""
    known = {problem.line.number for problem in findings}
    suite, name, last_explained = "", "", -1
    for line in alarms:
        text = cues.bare(line.text)
        if line.kind is not LineKind.FAILURE or line.number in known or "Traceback (" in text:
            continue
        if text.startswith("E "):  # only the first line of an explanation is a problem
            follows, last_explained = last_explained >= line.number - 2, line.number
            if follows:
                continue
        if named := (test := _TEST.match(text)) or _TITLE.match(text):
            name = named[named.lastindex or 0]
            suite = named.groupdict().get("file") or suite
            own = re.match(headings.FILE + r"(?:::|$| >)", name)
            sort = sort_of(text.replace(name, "#"))
            if len(sort.split()) < 4:  # what went wrong is said below
                sort += _sort_below(reader, line)
            family = Family.TEST if test else Family.TITLE
            yield Problem(line, family, own["file"] if own else suite, name, sort)
        elif place := FINDING.match(text):
            message = text[place.end() :]
            if not _NOT_A_FINDING.match(message):
                yield Problem(line, Family.FINDING, place["file"] or "", message, sort_of(message))
        elif not (name and text[:1].isspace() and text.endswith(f": {name}")):  # a title again
            below = _sort_below(reader, line) if headings.introduces(line) else ""
            yield Problem(line, Family.MESSAGE, "", text.strip(), sort_of(text) + below)


def _sort_below(reader: LineReader, line: Line) -> str:
    below = (reader.peek(line.number + offset) for offset in (1, 2))
    return sort_of(next(filter(None, below), ""))


def _each_failure_once(reported: list[Problem]) -> list[Problem]:
    """The failed tests; or else the findings that are errors; or the messages; or any findings."""
    tests: dict[tuple[str, ...], Problem] = {}
    findings: dict[tuple[str, str], Problem] = {}
    for problem in reported:
        if problem.family is Family.TEST:
            tests[problem.file, problem.message, *_ORDINAL.findall(problem.line.text)] = problem
        elif problem.family is Family.FINDING:
            findings.setdefault((problem.file, problem.line.text), problem)
    errors = [p for p in findings.values() if p.line.kind is LineKind.FAILURE]
    remarks = [p for p in findings.values() if p.line.kind is not LineKind.WARNING]
    messages = [problem for problem in reported if problem.family is Family.MESSAGE]
    lint = remarks if len(remarks) > len(messages) else []
    return list(tests.values()) or errors or lint or messages or list(findings.values())


def counts_by_sort(reported: list[Problem]) -> Counter[str]:
    """How many problems there are of each sort. A tool may print one finding twice."""
    findings = {(p.sort, p.file, p.line.text) for p in reported if p.family is Family.FINDING}
    counts = Counter(sort for sort, _, _ in findings)
    return counts + Counter(p.sort for p in reported if p.family is not Family.FINDING)
