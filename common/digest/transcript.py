"""Output of any size in bounded memory, with its lines addressed by number."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxkeep.common.digest import cues
from ctxkeep.common.digest.cues import LineKind

CUT = "[…]"
_WIDEST = 700  # bytes of one line that a digest quotes
_SEGMENT = 16 * 1024
_MOST_SEGMENTS = 640
_ENDING = 64  # blocks at the end, which are always held
_NEAR_END = 24  # segments in which faint signs of failure are sought
_MOST_SPLIT = 32  # blocks kept as lists of lines, which can be many times their size
_MOST_WINDOWS = 16  # places in one long line that are looked at
_MOST_REMEMBERED = 8192
_NONZERO = bytes.maketrans(b"23456789", b"11111111")
_SAMPLE = 40  # lines from each of three blocks that tell whether the output is time-stamped


class Segment(NamedTuple):
    """Whole lines in UTF-8, or a part of one line that is longer than a block."""

    data: bytes
    first: int  # numbers of the lines that hold its first and its last byte
    last: int
    resumes: bool  # it starts inside a line


class Line(NamedTuple):
    number: int
    text: str  # what a digest quotes: verbatim, but for time stamps and the cut of a long line
    kind: LineKind


class Transcript:
    """Gives lines by number, and finds those that match a cue.

    It holds about 10 MB whole; of more, the start, the end and the segments around failures.
    """

    def __init__(self, pieces: Iterable[str]) -> None:
        self.segments: list[Segment] = []
        self.whole = True
        self._stamped = False
        self._kinds: dict[bytes, LineKind] = {}
        self._alarmed: dict[Segment, bool] = {}
        number, resumes = 1, False
        for data in _cut(pieces):
            ended = data.endswith(b"\n")
            last = number + data.count(b"\n") - ended
            self.segments.append(Segment(data, number, last, resumes))
            number, resumes = last + ended, not ended
            if len(self.segments) > _MOST_SEGMENTS:
                self._thin()
        self.length = self.segments[-1].last
        self._stamped = _stamped(self.segments)
        self._rows: dict[int, list[bytes]] = {}
        self._lines: dict[int, Line] = {}

    def line(self, number: int) -> Line | None:
        """The line, if there is one with this number and it is still held."""
        if number not in self._lines:
            index = bisect_left(self.segments, number, key=lambda segment: segment.last)
            if index == len(self.segments) or (segment := self.segments[index]).first > number:
                return None
            if index not in self._rows:
                if len(self._rows) == _MOST_SPLIT:
                    self._rows.clear()
                self._rows[index] = segment.data.split(b"\n")
            self._lines[number] = self._read(
                segment, number, self._rows[index][number - segment.first]
            )
        return self._lines[number]

    def find(
        self, kinds: frozenset[LineKind], far: tuple[str, ...] = cues.LOUD_WORDS
    ) -> Iterator[Line]:
        """The lines of these kinds near the end, and earlier ones that have a word from `far`.

        Segments take turns, so a caller that stops early has a sample of all of them.
        """
        words = cues.words_of(kinds)
        sources = [self._find(segment, kinds, words) for segment in self.segments[-_NEAR_END:]]
        if far:
            sources += [self._find(segment, kinds, far) for segment in self.segments[:-_NEAR_END]]
        return self._in_turns(sources)

    def count(self, text: str) -> int:
        """How many of the held lines end with this text."""
        ending = text.encode()
        found = sum(segment.data.count(ending + b"\n") for segment in self.segments)
        return found + self.segments[-1].data.endswith(ending)

    def _in_turns(self, sources: Iterable[Iterator[Line]]) -> Iterator[Line]:
        turns = deque(sources)
        while turns:
            if line := next(source := turns.popleft(), None):
                if line.kind in cues.ALARMS:  # a long line is then quoted around its failure
                    self._lines.setdefault(line.number, line)
                yield line
                turns.append(source)

    def _find(
        self, segment: Segment, kinds: frozenset[LineKind], words: tuple[str, ...]
    ) -> Iterator[Line]:
        """One segment's lines of these kinds; of a long line, the part around the word."""
        data, number, counted, found = segment.data, segment.first, 0, 0
        for start, position, word in _places(data, words):
            number, counted = number + data.count(b"\n", counted, start), start
            if number == found:
                continue
            end = data.find(b"\n", position)
            row = data[start : end if end >= 0 else None]
            seen = _window(row, position - start)[0]
            if cues.may_be(kinds, word, seen.decode(errors="ignore")) and self._kind(seen) in kinds:
                found = number
                yield self._read(segment, number, row, position - start)

    def _kind(self, row: bytes) -> LineKind:
        key = row.translate(_NONZERO)  # no pattern tells one of these digits from another
        if (kind := self._kinds.get(key)) is None:
            if len(self._kinds) == _MOST_REMEMBERED:
                self._kinds.clear()
            kind = self._kinds[key] = cues.classify(cues.unstamped(row.decode(errors="ignore")))
        return kind

    def _read(self, segment: Segment, number: int, row: bytes, focus: int = 0) -> Line:
        shown, cut_before, cut_after = _window(row, focus)
        if (kind := self._kind(shown)) is LineKind.CONTROL:
            return Line(number, "", kind)
        text = shown.decode(errors="ignore")  # a cut may fall inside a character
        if self._stamped and not cut_before:
            text = cues.unstamped(text)
        cut_before |= segment.resumes and number == segment.first
        open_ended = not segment.data.endswith(b"\n") and segment is not self.segments[-1]
        cut_after |= open_ended and number == segment.last
        return Line(number, f"{CUT * cut_before}{text}{CUT * cut_after}", kind)

    def _thin(self) -> None:
        """Keep the first segment, the last ones, and those around the first and last failures."""
        held, known = self.segments, self._alarmed
        alarmed = [
            known[s] if s in known else any(self._find(s, cues.ALARMS, cues.LOUD_WORDS))
            for s in held[: 1 - _ENDING]
        ]
        near = [i for i in range(1, len(held) - _ENDING) if any(alarmed[i - 1 : i + 2])]
        del near[_MOST_SEGMENTS // 4 : -_MOST_SEGMENTS // 4]
        self._alarmed = {held[i]: alarmed[i] for i in [0, *near]}
        self.segments, self.whole = [*self._alarmed, *held[-_ENDING:]], False


def _places(data: bytes, words: tuple[str, ...]) -> list[tuple[int, int, str]]:
    """Where the words are: the start of the line, the position and the word, in order.

    A word is listed once for a line, or several times for a long one.
    """
    lower, ascii_only = data.lower(), data.isascii()
    places = []
    for word in words:
        if ascii_only and not word.isascii():
            continue
        text, needle = lower if word == word.lower() else data, word.encode()
        position, windows = text.find(needle), 0
        while position >= 0:
            start = data.rfind(b"\n", 0, position) + 1
            end = data.find(b"\n", position) + 1 or len(data)
            places.append((start, position, word))
            if end - start > _WIDEST and windows < _MOST_WINDOWS:
                end, windows = position + _WIDEST // 6, windows + 1
            position = text.find(needle, end)
    return sorted(places)


def _window(row: bytes, focus: int) -> tuple[bytes, bool, bool]:
    """The part of a line to quote, and whether it is cut at its start and at its end."""
    if len(row) <= _WIDEST:
        return row, False, False
    start = focus - _WIDEST // 6 if focus > _WIDEST // 3 else 0
    return row[start : start + _WIDEST // 2], start > 0, start + _WIDEST // 2 < len(row)


def _cut(pieces: Iterable[str]) -> Iterator[bytes]:
    """Cut text into segments, whose bounds depend on the text alone and not on how it arrived."""
    pending = bytearray()
    for piece in pieces:
        for start in range(0, len(piece), 4 * _SEGMENT):
            pending += piece[start : start + 4 * _SEGMENT].encode(errors="replace")
            while len(pending) > _SEGMENT:
                end = pending.rfind(b"\n", 0, _SEGMENT) + 1 or _SEGMENT
                yield bytes(pending[:end])
                del pending[:end]
    yield bytes(pending)


def _stamped(segments: list[Segment]) -> bool:
    """Whether something put the time before every line. A time on a few lines is content."""
    sample = [
        row[:_WIDEST].decode(errors="ignore")
        for segment in (segments[0], segments[len(segments) // 2], segments[-1])
        for row in segment.data.rsplit(b"\n", _SAMPLE)[-_SAMPLE:]
        if row
    ]
    return sum(cues.unstamped(row) != row for row in sample) > 0.8 * len(sample)
