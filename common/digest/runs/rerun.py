"""Compares a run's failures with those of the command's last complete run, which left hashes."""

import re
from collections import Counter
from typing import NamedTuple
from zlib import crc32

from ctxkeep.common.digest import content
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.runs import ending
from ctxkeep.common.digest.runs.problems import Family, Problem
from ctxkeep.common.text.phrase import Phrase

CHANGES = Phrase(
    "[Since the last run: {fixed} fixed, {new} new, {same} as before]",
    "[与上次运行相比：{fixed} 个已修复，{new} 个新增，{same} 个依旧]",
)
_VERSION = 3  # raise it when the summary, `_hash` or what counts as a failure changes
_MOST_PROBLEMS = 2000
_HEADER, _HASH = 5, 3  # bytes
_NUMBER = re.compile(r"0x[0-9a-f]+|(?<![A-Za-z\d])\d+")


class Comparison(NamedTuple):
    """What a run changed, and what it leaves for the next one."""

    summary: bytes = b""  # empty if the run was not complete
    text: str = ""  # empty if nothing is known to have changed
    new: frozenset[int] = frozenset()  # the lines of the new failures


class _Summary(NamedTuple):
    """What a complete run reported."""

    family: int  # of its failures; 0 if it had none
    has_totals: bool  # so a later run without them has not reached its end
    failures: list[bytes]
    others: list[bytes]  # findings that did not fail it. A build that skips a file omits them

    def encode(self) -> bytes:
        header = bytes([_VERSION, self.family, self.has_totals]) + len(self.failures).to_bytes(2)
        return header + b"".join(self.failures + self.others)


def compare(output: LongOutput) -> Comparison:
    """Compare with `output.earlier`, unless a failure could be missing for another reason."""
    before, found = _decode(output.earlier or b""), output.problems
    failed = output.origin.failed or content.reports_failure(output)
    failures = found.failures if failed else found.remarks
    family = failures[0].family.value if failures else 0
    of_tests = Family.TEST.value in (family, before.family if before else 0)
    fails_sooner = before is not None and family > before.family > 0  # tests that do not compile
    if fails_sooner or len(failures) > _MOST_PROBLEMS:
        return Comparison()
    has_totals = (end := ending.of(output, failures)) is ending.End.TOTALS
    lacks_totals = of_tests and before is not None and before.has_totals and not has_totals
    if end is None or lacks_totals:
        return Comparison()
    others = _other_findings(found.reported, failures)[: _MOST_PROBLEMS - len(failures)]
    now = _Summary(family, has_totals, [*map(_hash, failures)], [*map(_hash, others)])
    if before is None or len({family, before.family} - {0}) != 1:
        return Comparison(now.encode())
    fixed = (Counter(before.failures) - Counter(now.failures + now.others)).total()
    new = _new_lines(failures, Counter(before.failures + before.others))
    same = max(len(before.failures) - fixed, len(failures) - len(new))
    # A compiler or a build stops at the first thing that fails, which may come before the old ones.
    if fixed and new and not same and (not of_tests or ending.stopped_at_a_step(output)):
        return Comparison(now.encode())
    text = CHANGES(output.language, fixed=fixed, new=len(new), same=same)
    return Comparison(now.encode(), text, frozenset(new))


def _other_findings(reported: list[Problem], failures: list[Problem]) -> list[Problem]:
    findings = {(p.file, p.line.text): p for p in reported if p.family is Family.FINDING}
    for failure in failures:
        findings.pop((failure.file, failure.line.text), None)
    return list(findings.values())


def _new_lines(failures: list[Problem], known: Counter[bytes]) -> list[int]:
    new = []
    for failure in failures:
        known[key := _hash(failure)] -= 1
        if known[key] < 0:
            new.append(failure.line.number)
    return new


def _decode(data: bytes) -> _Summary | None:
    if len(data) < _HEADER or data[0] != _VERSION or (len(data) - _HEADER) % _HASH:
        return None
    hashes = [data[start : start + _HASH] for start in range(_HEADER, len(data), _HASH)]
    count = int.from_bytes(data[3:_HEADER])
    return _Summary(data[1], bool(data[2]), hashes[:count], hashes[count:])


def _hash(failure: Problem) -> bytes:
    """Stays the same when lines move, and when times and addresses change."""
    message = failure.message
    if failure.family is not Family.TEST:
        message = " ".join(_NUMBER.sub("#", message).split())
    return crc32(f"{failure.file}\n{message}".encode()).to_bytes(4)[:_HASH]
