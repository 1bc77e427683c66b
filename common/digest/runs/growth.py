"""Grows a quotation from weighted lines, the heaviest first.

A quotation grows from a seed in both directions and loses weight with every line: slowly inside an
error block, quickly in routine output. It stops when the room is used or nothing weighs enough.
"""

import heapq
from collections import Counter
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from ctxkeep.common.digest.lines import cues, headings
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.quotation import Quotation
from ctxkeep.common.digest.lines.reader import Line, LineReader


class Direction(IntEnum):
    """The way in which a quotation grows."""

    DOWN = 0  # from an error into its details
    UP = 1  # from an error to what introduced it
    BACK = 2  # from the end of a failed step, where tools put their conclusion


class Extension(NamedTuple):
    """A line that the quotation could take next."""

    rank: float  # the lowest is taken first
    line: Line
    directions: tuple[Direction, ...]
    weight: float


# The share of its weight that a quotation keeps when it grows over a line, for each Direction.
_KEPT = {
    LineKind.CONTROL: (0.98, 0.98, 0.98),
    LineKind.BLANK: (0.98, 0.95, 0.98),
    LineKind.STEP_PASSED: (0.3, 0.3, 0.3),
    LineKind.STEP_FAILED: (0.3, 0.9, 0.98),
    LineKind.SKIPPED: (0.3, 0.3, 0.7),
    LineKind.PASSED: (0.3, 0.3, 0.7),
    LineKind.ADVICE: (0.5, 0.5, 0.95),
    LineKind.LIBRARY_FRAME: (0.97, 0.7, 0.9),
    LineKind.FRAME: (0.99, 0.9, 0.95),
    LineKind.WARNING: (0.6, 0.5, 0.85),
    LineKind.SUMMARY: (0.96, 0.9, 0.98),
    LineKind.FAILURE: (0.96, 0.9, 0.98),
    LineKind.PROGRESS: (0.5, 0.6, 0.85),
    LineKind.TROUBLE: (0.96, 0.9, 0.98),
    LineKind.SUSPECT: (0.96, 0.9, 0.98),
    LineKind.MENTION: (0.96, 0.9, 0.98),
    LineKind.DETAIL: (0.99, 0.85, 0.96),
    LineKind.OTHER: (0.84, 0.75, 0.88),
}
# What quoting a line is worth, as a share of the weight that reaches it. Growth goes on past it.
_WORTH = {
    LineKind.CONTROL: 0.0,
    LineKind.BLANK: 0.0,
    LineKind.SKIPPED: 0.0,
    LineKind.PASSED: 0.0,
    LineKind.STEP_PASSED: 0.3,
    LineKind.ADVICE: 0.3,
    LineKind.LIBRARY_FRAME: 0.7,
    LineKind.PROGRESS: 0.6,
    LineKind.WARNING: 0.6,
}
# Lines of these kinds are parts of one block, however alike they are.
_PARTS = {LineKind.CONTROL, LineKind.BLANK, LineKind.DETAIL, LineKind.FRAME, LineKind.LIBRARY_FRAME}
_COPY_WORTH = 0.08
_GAP_WORTH = 60  # characters of copies that are worth a gap
_LONG = 600  # characters at which a line is worth half
_ALIKE = 0.9  # what growth keeps for each quoted line of the same shape
_ALIKE_SIGN = 0.97  # the same, for a line that is a sign of failure
_MOST_MISFITS = 20  # lines too long for what is left, after which the room counts as used
SHORT = 16  # a shorter line is punctuation or a heading, and repeats without being a repeat


def seed(line: Line, weight: float, *directions: Direction) -> Extension:
    """Offer a line, from which the quotation can grow in these directions."""
    worth = weight / (1 + len(line.text) / _LONG)
    return Extension(-worth, line, directions, weight)


def grow(reader: LineReader, quotation: Quotation, seeds: list[Extension], lightest: float) -> None:
    """Add the heaviest line and offer its neighbours, until none weighs more than `lightest`."""
    offers = [offer for offer in seeds if offer.weight > lightest]
    heapq.heapify(offers)
    grown: set[tuple[int, Direction]] = set()
    texts: set[str] = set()
    shapes: Counter[str] = Counter()
    misfits = 0
    while offers and misfits < _MOST_MISFITS:
        _, line, directions, weight = heapq.heappop(offers)
        worth = _worth(reader, quotation, line, texts) if directions else 1.0
        if worth < 1 and line.number not in quotation:
            if weight * worth > lightest:
                heapq.heappush(offers, seed(line, weight * worth))
        elif quotation.add(_with_heading(reader, quotation, line, directions)):
            shapes[shape(line.text)] += line.text not in texts
            texts.add(line.text)
        else:
            misfits += 1
            continue
        for direction in directions:
            beside = reader.line(line.number + (1 if direction is Direction.DOWN else -1))
            if beside is None or (line.number, direction) in grown:
                continue
            grown.add((line.number, direction))
            kept = _KEPT[beside.kind][direction]
            if beside.text == line.text:
                kept = 0.98  # copies in a row are crossed, not quoted
            elif beside.number not in quotation and beside.kind not in _PARTS:
                alike = _ALIKE_SIGN if beside.kind in cues.SIGNS else _ALIKE
                kept *= alike ** min(shapes[shape(beside.text)], 4)
            if weight * kept > lightest:
                heapq.heappush(offers, seed(beside, weight * kept, direction))


def shape(text: str) -> str:
    """A line's first plain words, which stay the same when a message recurs with other values."""
    words = (word for word in text.split() if word.rstrip(":,.").isalpha())
    return " ".join(islice(words, 8)) or text


def _worth(reader: LineReader, quotation: Quotation, line: Line, quoted: set[str]) -> float:
    """What quoting the line is worth: little if it and its neighbours are quoted elsewhere."""
    if line.text in quoted and line.text:
        around = [reader.line(line.number + offset) for offset in (-1, 1)]
        texts = [other.text for other in around if other and other.number not in quotation]
        is_message = len(line.text) >= SHORT or line.kind is LineKind.FAILURE
        if is_message and any(other and other.text == line.text for other in around):
            return 0.0
        if len(line.text) + sum(len(text) for text in texts if text in quoted) > _GAP_WORTH:
            return _COPY_WORTH
    if line.text.strip() in ("|", "│") and line.number - 1 not in quotation:
        return 0.0
    if line.kind is LineKind.DETAIL:
        heading = headings.heading(reader, line, within=5)
        if heading and heading.kind is LineKind.PASSED:
            return 0.0
    return _WORTH.get(line.kind, 1.0)


def _with_heading(
    reader: LineReader, quotation: Quotation, line: Line, directions: tuple[Direction, ...]
) -> list[Line]:
    """The line, with its heading if it could be taken for a part of what is quoted above it."""
    placed = headings.needs_heading(line)
    if line.number - 1 in quotation or not (placed or len(directions) > 1):
        return [line]
    heading = headings.heading(reader, line)
    return [heading, line] if heading and heading.kind is not LineKind.PASSED else [line]
