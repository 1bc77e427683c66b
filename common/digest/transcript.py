"""Output of any size in bounded memory, with its lines addressed by number."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxkeep.common.digest import cues

CUT = "[…]"
_WIDEST = 700  # bytes of one line that a digest quotes
_SEGMENT = 16 * 1024
_MOST_SEGMENTS = 640
_ENDING = 64  # blocks at the end, which are always held
_MOST_SPLIT = 32  # blocks kept as lists of lines, which can be many times their size
_SAMPLE = 40  # lines from each of three blocks that tell whether the output is time-stamped


class Segment(NamedTuple):
    """Whole lines in UTF-8, or a part of one line that is longer than a block."""

    data: bytes
    first: int  # numbers of the lines that hold its first and its last byte
    last: int
    resumes: bool  # it starts inside a line
    alarm: int  # where the first sign of a failure is, or -1


class Line(NamedTuple):
    number: int
    text: str  # what a digest quotes: verbatim, but for time stamps and the cut of a long line
    kind: cues.LineKind


class Transcript:
    """Gives lines by number, and finds those that match a cue.

    It holds about 10 MB whole; of more, the start, the end and the segments around failures.
    """

    def __init__(self, pieces: Iterable[str]) -> None:
        self.segments: list[Segment] = []
        self.whole = True
        number, resumes = 1, False
        for data in _cut(pieces):
            ended = data.endswith(b"\n")
            last = number + data.count(b"\n") - ended
            self.segments.append(Segment(data, number, last, resumes, cues.find(cues.ALARM, data)))
            number, resumes = last + ended, not ended
            if len(self.segments) > _MOST_SEGMENTS:
                self.segments, self.whole = _thin(self.segments), False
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

    def alarms(self) -> Iterator[Line]:
        """`find(cues.ALARM)`, without scanning again."""
        return self._matches(cues.ALARM, [(segment, segment.alarm) for segment in self.segments])

    def find(self, cue: str, last: int = _MOST_SEGMENTS) -> Iterator[Line]:
        """The lines that match in the last blocks; of a long line, the part around the match.

        Blocks take turns, so a caller that stops early has a sample of all of them.
        """
        starts = [(segment, cues.find(cue, segment.data)) for segment in self.segments[-last:]]
        return self._matches(cue, starts)

    def count(self, text: str) -> int:
        """How many of the held lines end with this text."""
        ending = text.encode()
        found = sum(segment.data.count(ending + b"\n") for segment in self.segments)
        return found + self.segments[-1].data.endswith(ending)

    def _matches(self, cue: str, starts: list[tuple[Segment, int]]) -> Iterator[Line]:
        turns = deque(start for start in starts if start[1] >= 0)
        turns.rotate(min(_ENDING, len(turns)))  # the ending gets a turn, however many blocks match
        while turns:
            segment, position = turns.popleft()
            start = segment.data.rfind(b"\n", 0, position) + 1
            row, _, rest = segment.data[start:].partition(b"\n")
            number = segment.first + segment.data.count(b"\n", 0, start)
            line = self._read(segment, number, row, position - start)
            if line.kind in cues.ALARMS:
                self._lines.setdefault(number, line)
            yield line
            if rest and (position := cues.find(cue, segment.data, start + len(row) + 1)) >= 0:
                turns.append((segment, position))

    def _read(self, segment: Segment, number: int, row: bytes, focus: int = 0) -> Line:
        bare = cues.unstamped(row)
        shown = bare if self._stamped else row
        cut_before = segment.resumes and number == segment.first
        cut_after = not segment.data.endswith(b"\n") and segment is not self.segments[-1]
        if len(shown) > _WIDEST:
            if focus > _WIDEST // 3:
                shown, cut_before = row[focus - _WIDEST // 6 :], True
            cut_after |= len(shown) > _WIDEST // 2
            shown = shown[: _WIDEST // 2]
            bare = cues.unstamped(shown)
        kind = cues.classify(bare)
        if kind is cues.LineKind.CONTROL:
            return Line(number, "", kind)
        text = shown.decode(errors="ignore")  # a cut may fall inside a character
        return Line(number, f"{CUT * cut_before}{text}{CUT * cut_after}", kind)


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


def _thin(segments: list[Segment]) -> list[Segment]:
    """Keep the first segment, the last ones, and those around the first and last failures."""
    near_alarm = [
        segments[index]
        for index in range(1, len(segments) - _ENDING)
        if any(segment.alarm >= 0 for segment in segments[index - 1 : index + 2])
    ]
    del near_alarm[_MOST_SEGMENTS // 4 : -_MOST_SEGMENTS // 4]
    return [segments[0], *near_alarm, *segments[-_ENDING:]]


def _stamped(segments: list[Segment]) -> bool:
    """Whether something put the time before every line. A time on a few lines is content."""
    sample = [
        row
        for segment in (segments[0], segments[len(segments) // 2], segments[-1])
        for row in segment.data.rsplit(b"\n", _SAMPLE)[-_SAMPLE:]
        if row
    ]
    return sum(cues.unstamped(row) != row for row in sample) > 0.8 * len(sample)
