"""Chooses the lines that explain a failure.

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
from ctxkeep.common.digest.cues import Kind
from ctxkeep.common.digest.quotation import Quotation
from ctxkeep.common.digest.transcript import Line, Transcript


class Way(IntEnum):
    DOWN = 0  # from an error into its details
    UP = 1  # from an error to what introduced it
    BACK = 2  # from the end of a failed step, where tools put their conclusion


class Offer(NamedTuple):
    rank: float  # the lowest is taken first
    line: Line
    ways: tuple[Way, ...]
    weight: float


_SEED_WEIGHT = {
    Kind.FAILURE: 1.0,
    Kind.SUMMARY: 0.7,
    Kind.TROUBLE: 0.5,
    Kind.SUSPECT: 0.5,
    Kind.MENTION: 0.25,
}
# The share of its weight that a quotation keeps when it grows over a line, for each Way.
_KEPT = {
    Kind.CONTROL: (0.98, 0.98, 0.98),
    Kind.BLANK: (0.95, 0.95, 0.98),
    Kind.STEP_PASSED: (0.3, 0.3, 0.3),
    Kind.STEP_FAILED: (0.3, 0.9, 0.98),
    Kind.HARMLESS: (0.5, 0.5, 0.85),
    Kind.LIBRARY_FRAME: (0.8, 0.7, 0.9),
    Kind.FRAME: (0.9, 0.9, 0.95),
    Kind.WARNING: (0.6, 0.5, 0.85),
    Kind.SUMMARY: (0.96, 0.9, 0.98),
    Kind.FAILURE: (0.96, 0.9, 0.98),
    Kind.PROGRESS: (0.5, 0.6, 0.85),
    Kind.TROUBLE: (0.96, 0.9, 0.98),
    Kind.SUSPECT: (0.96, 0.9, 0.98),
    Kind.MENTION: (0.96, 0.9, 0.98),
    Kind.DETAIL: (0.96, 0.85, 0.96),
    Kind.OTHER: (0.88, 0.75, 0.95),
}
_NEAR = 80  # lines before the end of its step at which a seed is halfway down to _FAR
_FAR = 0.45
_LIGHTEST = 0.03  # anything lighter is noise, and not worth the room even if there is some
_MOST_ALARMS = 400
_MOST_HINTS = 200
_HINT_BLOCKS = 24  # weaker signs are sought only this near the end
_MOST_MISFITS = 20  # lines too long for what is left, after which the room counts as used
_SHORT = 16  # a shorter line is punctuation or a heading, and repeats without being a repeat


def quote_failure(transcript: Transcript, room: int, language: str) -> str | None:
    """The evidence in at most `room` characters, or None if nothing stands out."""
    alarms = list(islice(transcript.alarms(), _MOST_ALARMS))
    if len(alarms) == _MOST_ALARMS:  # only a sample, which a flood of lesser signs can fill
        alarms += islice(transcript.find(cues.UNMISTAKABLE), _MOST_ALARMS // 4)
    hints = list(islice(transcript.find(cues.HINT, last=_HINT_BLOCKS), _MOST_HINTS))
    marked = sorted({line.number: line for line in hints + alarms}.values())
    if not any(line.kind in cues.ALARMS for line in marked):
        return None
    quotation = Quotation(transcript, room, language)
    copies = Counter(line.text for line in marked if line.kind is Kind.FAILURE)
    _grow(transcript, quotation, [*_ends(transcript, marked), *_seeds(transcript, marked)], copies)
    return str(quotation)


def _ends(transcript: Transcript, marked: list[Line]) -> Iterator[Offer]:
    """Where the output starts and ends. What follows a CI job's failed step is clean-up."""
    verdicts = [line for line in marked if line.kind is Kind.STEP_FAILED]
    for earlier, line in enumerate(verdicts):
        yield _offer(line, 1.0 / (1 + 0.3 * earlier), Way.BACK)
    if last := transcript.line(transcript.length):
        yield _offer(last, 0.3 if verdicts else 1.0, Way.BACK)
    if first := transcript.line(1):
        yield _offer(first, 0.1, Way.DOWN)


def _seeds(transcript: Transcript, marked: list[Line]) -> Iterator[Offer]:
    """The first of its sort weighs most, and so does one near the end of a step that failed."""
    steps = [line for line in marked if line.kind in (Kind.STEP_PASSED, Kind.STEP_FAILED)]
    has_verdict = any(line.kind is Kind.STEP_FAILED for line in steps)
    seen: set[str] = set()
    shapes: Counter[str] = Counter()
    kinds: Counter[tuple[Kind, int]] = Counter()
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
            end, harmless = steps[step].number, steps[step].kind is Kind.STEP_PASSED
        else:
            end, harmless = transcript.length, has_verdict
        weight *= 0.3 if harmless else 1.0
        weight *= _FAR + (1 - _FAR) / (1 + (end - line.number) / _NEAR)
        shapes[shape := _shape(message)] += 1
        kinds[line.kind, step] += 1
        weight /= shapes[shape] ** 0.7 * kinds[line.kind, step] ** 0.1
        yield _offer(line, weight, Way.DOWN, Way.UP)


def _grow(
    transcript: Transcript, quotation: Quotation, offers: list[Offer], copies: Counter[str]
) -> None:
    heapq.heapify(offers)
    grown: set[tuple[int, Way]] = set()
    texts: set[str] = set()
    shapes: Counter[str] = Counter()
    misfits = 0
    while offers and misfits < _MOST_MISFITS:
        _, line, ways, weight = heapq.heappop(offers)
        if line.number not in quotation:
            in_run = _in_run(transcript, line)
            if not (in_run and line.text in texts):
                repeated = in_run or (copies[line.text] > 2 and len(line.text) >= _SHORT)
                if not quotation.add(line, repeated=repeated):
                    misfits += 1
                    continue
                texts.add(line.text)
                shapes[_shape(line.text)] += 1
        for way in ways:
            beside = transcript.line(line.number + (1 if way is Way.DOWN else -1))
            if beside is None or (line.number, way) in grown:
                continue
            grown.add((line.number, way))
            kept = _KEPT[beside.kind][way]
            if beside.text == line.text:
                kept = 0.98  # copies in a row are crossed, not quoted
            elif beside.number not in quotation and len(beside.text) >= _SHORT:
                alike = 0.97 if beside.kind in _SEED_WEIGHT else 0.9
                kept *= alike ** min(shapes[_shape(beside.text)], 4)
            if weight * kept > _LIGHTEST:
                heapq.heappush(offers, _offer(beside, weight * kept, way))


def _offer(line: Line, weight: float, *ways: Way) -> Offer:
    """Long lines wait, and so do seeds: finishing a block comes before starting another."""
    worth = weight / (1 + len(line.text) / 300) * (0.8 if len(ways) > 1 else 1.0)
    return Offer(-worth, line, ways, weight)


def _in_run(transcript: Transcript, line: Line) -> bool:
    """Whether the line is one of three or more copies in a row."""
    if len(line.text) < _SHORT and line.kind is not Kind.FAILURE:
        return False
    around = (transcript.line(line.number + offset) for offset in range(-2, 3))
    same = [other is not None and other.text == line.text for other in around]
    return any(all(same[start : start + 3]) for start in range(3))


def _shape(text: str) -> str:
    """A line's first plain words, which stay the same when a message recurs with other values."""
    words = (word for word in text.split() if word.rstrip(":,.").isalpha())
    return " ".join(islice(words, 8)) or text
