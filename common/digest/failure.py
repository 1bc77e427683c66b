"""The digest of a command that failed: the lines that explain the failure.

Lines that look like failures are seeds, each with a weight. A quotation grows from a seed in both
directions and loses weight with every line: slowly inside an error block, quickly in routine
output. The heaviest line on offer is taken next, until the room is used or nothing weighs enough.
"""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from ctxkeep.common.digest import cues
from ctxkeep.common.digest.cues import LineKind
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.quotation import Quotation
from ctxkeep.common.digest.transcript import Line, Transcript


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


_SEED_WEIGHT = {
    LineKind.FAILURE: 1.0,
    LineKind.SUMMARY: 0.7,
    LineKind.TROUBLE: 0.5,
    LineKind.SUSPECT: 0.5,
    LineKind.MENTION: 0.25,
}
# The share of its weight that a quotation keeps when it grows over a line, for each Way.
_KEPT = {
    LineKind.CONTROL: (0.98, 0.98, 0.98),
    LineKind.BLANK: (0.95, 0.95, 0.98),
    LineKind.STEP_PASSED: (0.3, 0.3, 0.3),
    LineKind.STEP_FAILED: (0.3, 0.9, 0.98),
    LineKind.HARMLESS: (0.5, 0.5, 0.85),
    LineKind.LIBRARY_FRAME: (0.8, 0.7, 0.9),
    LineKind.FRAME: (0.9, 0.9, 0.95),
    LineKind.WARNING: (0.6, 0.5, 0.85),
    LineKind.SUMMARY: (0.96, 0.9, 0.98),
    LineKind.FAILURE: (0.96, 0.9, 0.98),
    LineKind.PROGRESS: (0.5, 0.6, 0.85),
    LineKind.TROUBLE: (0.96, 0.9, 0.98),
    LineKind.SUSPECT: (0.96, 0.9, 0.98),
    LineKind.MENTION: (0.96, 0.9, 0.98),
    LineKind.DETAIL: (0.96, 0.85, 0.96),
    LineKind.OTHER: (0.88, 0.75, 0.95),
}
_FAILURES = frozenset({LineKind.FAILURE})
_FEWEST_LINES = 8  # in fewer, lines are too long to be the unit of choice
_NEAR = 80  # lines before the end of its step at which a seed is halfway down to _FAR
_FAR = 0.45
_LIGHTEST = 0.03  # anything lighter is noise, and not worth the room even if there is some
_MOST_ALARMS = 400
_MOST_HINTS = 200
_MOST_MISFITS = 20  # lines too long for what is left, after which the room counts as used
_SHORT = 16  # a shorter line is punctuation or a heading, and repeats without being a repeat


def digest(output: LongOutput) -> str | None:
    """Quote the evidence, if the command failed and some line stands out."""
    transcript = output.transcript
    if not output.origin.failed or transcript.length < _FEWEST_LINES:
        return None
    alarms = list(islice(transcript.find(cues.ALARMS), _MOST_ALARMS))
    if len(alarms) == _MOST_ALARMS:  # only a sample, which a flood of lesser signs can fill
        alarms += islice(
            transcript.find(_FAILURES, far=("fatal", "panic", "error:")), _MOST_ALARMS // 4
        )
    hints = list(islice(transcript.find(cues.HINTS, far=()), _MOST_HINTS))
    marked = sorted({line.number: line for line in hints + alarms}.values())
    if not any(line.kind in cues.ALARMS for line in marked):
        return None
    quotation = Quotation(transcript, output.room, output.language)
    copies = Counter(line.text for line in marked if line.kind is LineKind.FAILURE)
    _grow(transcript, quotation, [*_ends(transcript, marked), *_seeds(transcript, marked)], copies)
    return str(quotation)


def _ends(transcript: Transcript, marked: list[Line]) -> Iterator[Extension]:
    """Seed the start and the end of the output, and the end of each failed step of a CI job."""
    verdicts = [line for line in marked if line.kind is LineKind.STEP_FAILED]
    for earlier, line in enumerate(verdicts):
        yield _extension(line, 1.0 / (1 + 0.3 * earlier), Direction.BACK)
    if last := transcript.line(transcript.length):
        yield _extension(last, 0.3 if verdicts else 1.0, Direction.BACK)
    if first := transcript.line(1):
        yield _extension(first, 0.1, Direction.DOWN)


def _seeds(transcript: Transcript, marked: list[Line]) -> Iterator[Extension]:
    """Weigh the lines that look like failures.

    The first of its sort weighs most, and so does one near the end of a step that failed.
    """
    steps = [line for line in marked if line.kind in (LineKind.STEP_PASSED, LineKind.STEP_FAILED)]
    has_verdict = any(line.kind is LineKind.STEP_FAILED for line in steps)
    seen: set[str] = set()
    shapes: Counter[str] = Counter()
    kinds: Counter[tuple[LineKind, int]] = Counter()
    for line in marked:
        if line.kind not in _SEED_WEIGHT:
            continue
        message = line.text
        if len(message) < _SHORT and (below := transcript.line(line.number + 1)):
            message += below.text
        if message in seen:
            continue
        seen.add(message)

        weight = _SEED_WEIGHT[line.kind]
        step = bisect_left(steps, line)
        if step < len(steps):
            end, harmless = steps[step].number, steps[step].kind is LineKind.STEP_PASSED
        else:
            end, harmless = transcript.length, has_verdict
        weight *= 0.3 if harmless else 1.0
        weight *= _FAR + (1 - _FAR) / (1 + (end - line.number) / _NEAR)
        shapes[shape := _shape(message)] += 1
        kinds[line.kind, step] += 1
        weight /= shapes[shape] ** 0.7 * kinds[line.kind, step] ** 0.1
        yield _extension(line, weight, Direction.DOWN, Direction.UP)


def _grow(
    transcript: Transcript, quotation: Quotation, extensions: list[Extension], copies: Counter[str]
) -> None:
    """Add the heaviest line to the quotation and offer its neighbours, until none is left."""
    heapq.heapify(extensions)
    grown: set[tuple[int, Direction]] = set()
    texts: set[str] = set()
    shapes: Counter[str] = Counter()
    misfits = 0
    while extensions and misfits < _MOST_MISFITS:
        _, line, directions, weight = heapq.heappop(extensions)
        if line.number not in quotation:
            in_run = _in_run(transcript, line)
            if not (in_run and line.text in texts):
                repeated = in_run or (copies[line.text] > 2 and len(line.text) >= _SHORT)
                if not quotation.add(line, repeated=repeated):
                    misfits += 1
                    continue
                texts.add(line.text)
                shapes[_shape(line.text)] += 1
        for direction in directions:
            beside = transcript.line(line.number + (1 if direction is Direction.DOWN else -1))
            if beside is None or (line.number, direction) in grown:
                continue
            grown.add((line.number, direction))
            kept = _KEPT[beside.kind][direction]
            if beside.text == line.text:
                kept = 0.98  # copies in a row are crossed, not quoted
            elif beside.number not in quotation and len(beside.text) >= _SHORT:
                alike = 0.97 if beside.kind in _SEED_WEIGHT else 0.9
                kept *= alike ** min(shapes[_shape(beside.text)], 4)
            if weight * kept > _LIGHTEST:
                heapq.heappush(extensions, _extension(beside, weight * kept, direction))


def _extension(line: Line, weight: float, *directions: Direction) -> Extension:
    """Rank a line. Long lines wait, and so do seeds: a block is finished before another starts."""
    worth = weight / (1 + len(line.text) / 300) * (0.8 if len(directions) > 1 else 1.0)
    return Extension(-worth, line, directions, weight)


def _in_run(transcript: Transcript, line: Line) -> bool:
    """Whether the line is one of three or more copies in a row."""
    if len(line.text) < _SHORT and line.kind is not LineKind.FAILURE:
        return False
    around = (transcript.line(line.number + offset) for offset in range(-2, 3))
    same = [other is not None and other.text == line.text for other in around]
    return any(all(same[start : start + 3]) for start in range(3))


def _shape(text: str) -> str:
    """A line's first plain words, which stay the same when a message recurs with other values."""
    words = (word for word in text.split() if word.rstrip(":,.").isalpha())
    return " ".join(islice(words, 8)) or text
