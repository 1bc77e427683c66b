"""Compares the failures of a command with those of its last run, from which only hashes remain."""

import re
from collections import Counter
from typing import NamedTuple
from zlib import crc32

from ctxkeep.common.digest.runs.problems import Family, Problem
from ctxkeep.common.text.phrase import Phrase

CHANGES = Phrase(
    "[Since the last run: {fixed} fixed, {new} new, {same} as before]",
    "[与上次运行相比：{fixed} 个已修复，{new} 个新增，{same} 个依旧]",
)
_VERSION = 2  # raise it when `_hash` or what counts as a failure changes
_MOST_FAILURES = 2000
_HASH = 3  # bytes
_NUMBER = re.compile(r"0x[0-9a-f]+|(?<![A-Za-z\d])\d+")


class Changes(NamedTuple):
    """What a run changed."""

    text: str
    new: frozenset[int]  # the lines of the new failures


def summary(failures: list[Problem]) -> bytes:
    """What a later run is compared with: a version, the family, and a hash of each failure."""
    if len(failures) > _MOST_FAILURES:
        return b""
    family = failures[0].family.value if failures else 0
    return bytes([_VERSION, family]) + b"".join(map(_hash, failures))


def compare(earlier: bytes, failures: list[Problem], language: str) -> Changes | None:
    """The changes, or None if the runs cannot be compared or neither had a failure.

    Runs that fail in different ways are not compared: tests that no longer compile are not fixed.
    """
    now = summary(failures)
    if not now or len(earlier) % _HASH != 2 or earlier[0] != _VERSION:
        return None
    if not (earlier[1] or now[1]) or (earlier[1] and now[1] and earlier[1] != now[1]):
        return None
    left = Counter(earlier[start : start + _HASH] for start in range(2, len(earlier), _HASH))
    new = []
    for failure in failures:
        if left[key := _hash(failure)]:
            left[key] -= 1
        else:
            new.append(failure.line.number)
    text = CHANGES(language, fixed=left.total(), new=len(new), same=len(failures) - len(new))
    return Changes(text, frozenset(new))


def _hash(failure: Problem) -> bytes:
    """Stays the same when lines move, and when times and addresses change."""
    message = failure.message
    if failure.family is not Family.TEST:
        message = " ".join(_NUMBER.sub("#", message).split())
    return crc32(f"{failure.file}\n{message}".encode()).to_bytes(4)[:_HASH]
