"""Output of any size in bounded memory, with its lines addressed by number."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ctxkeep.common.digest.lines import cues, segments
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.segments import Segment
from ctxkeep.common.text.keywords import keywords

CUT = "[…]"
WIDEST = 700  # bytes of one line that a digest quotes
_NEAR_END = 24  # segments in which faint signs of failure are sought
_FEWEST_FINDS = 2  # lines that a segment may add to a search that has found enough
_MOST_SPLIT = 32  # segments kept as lists of lines, which can be many times their size
_MOST_WINDOWS = 16  # places in one long line that are looked at
_MOST_REMEMBERED = 8192
_NONZERO = bytes.maketrans(b"23456789", b"11111111")  # no cue tells one of these from another
_SAMPLED_SEGMENTS = 6
_TAP_PASS = re.compile(rb"(?:^|\s)ok \d")


class Line(NamedTuple):
    """One line, as a digest quotes it."""

    number: int
    text: str  # verbatim, but for the stamp and the cut of a long line
    kind: LineKind
    stamp: str = ""  # the time before it, where nearly every line has one


class Found(NamedTuple):
    """The result of a search, in order."""

    lines: list[Line]
    complete: bool  # false if the lines are only a sample


class LineReader:
    """Gives lines by number, and finds those of some kind."""

    def __init__(self, pieces: Iterable[str], homes: Sequence[int] = (), before: int = 0) -> None:
        self.before = before  # what a reader must add to a line's number, to find it in the ref
        self.homes = homes  # for text taken out of other output, the line that each line came from
        self._kinds: dict[bytes, LineKind] = {}
        self._rows: dict[int, list[bytes]] = {}
        self._lines: dict[int, Line] = {}
        self._peeked: dict[int, str] = {}
        self._stamped = False
        self.segments, self._unbroken = segments.hold(pieces, self._has_alarm)
        self.whole = self._unbroken == len(self.segments)
        self._lasts = [segment.last for segment in self.segments]
        self.length = self._lasts[-1]
        self.size = sum(segment.size for segment in self.segments)
        rows = [row for row in self.sample if row][:: 1 + len(self.sample) // 120]
        self._stamped = sum(cues.unstamped(row) != row for row in rows) > 0.8 * len(rows)

    @cached_property
    def sample(self) -> list[str]:
        """Runs of lines from all over the output; every line, if it is short."""
        count = min(len(self.segments), _SAMPLED_SEGMENTS)
        spread = (n * (len(self.segments) - 1) // max(count - 1, 1) for n in range(count))
        most = None if len(self.segments) <= 2 else 100
        return [row for n in spread for _, row in islice(self.segments[n].rows(WIDEST), most)]

    def rows(self) -> Iterator[tuple[int, str]]:
        """The start of each line with its number, up to the first line that is no longer held."""
        for segment in self.segments[: self._unbroken]:
            yield from segment.rows(WIDEST)

    def whole_rows(self, longest: int) -> Iterator[tuple[int, str]]:
        """As `rows`, but a line is cut only somewhere past `longest` characters."""
        start = b""
        for segment in self.segments[: self._unbroken]:
            rows = segment.data.split(b"\n")[: segment.last - segment.first + 1]
            rows[0] = start if len(start) > 4 * longest else start + rows[0]
            start = rows.pop() if segment.continues else b""
            yield from enumerate([row.decode(errors="ignore") for row in rows], segment.first)

    @property
    def last_row(self) -> int:
        """The number of the last line that `rows` gives."""
        return self.segments[self._unbroken - 1].last

    def text(self) -> str:
        """All the text that is held."""
        return b"".join(segment.data for segment in self.segments).decode(errors="replace")

    def line(self, number: int) -> Line | None:
        """The line, if there is one with this number and it is still held."""
        if number not in self._lines:
            if (found := self._row(number)) is None:
                return None
            self._lines[number] = self._read(*found, number, below=self._row_below(number))
        return self._lines[number]

    def peek(self, number: int) -> str | None:
        """The line's start without stamp or label, for less than `line` costs."""
        if number not in self._peeked and (found := self._row(number)):
            if len(self._peeked) == _MOST_REMEMBERED:
                self._peeked.clear()
            self._peeked[number] = cues.bare(found[1][:WIDEST].decode(errors="ignore"))
        return self._peeked.get(number)

    def find(
        self, kinds: frozenset[LineKind], most: int, far: tuple[str, ...] = cues.LOUD_WORDS
    ) -> Found:
        """The lines of these kinds near the end, and earlier ones that have a word from `far`.

        Past about `most` lines, each segment adds only a few, so that all of them are sampled.
        """
        lines: list[Line] = []
        complete, words = self.whole, cues.words_of(kinds)
        for distance, segment in enumerate(reversed(self.segments)):
            if distance >= _NEAR_END and not far:
                break
            quota = max(_FEWEST_FINDS, (most - len(lines)) // 3)
            finds = self._find(segment, kinds, words if distance < _NEAR_END else far)
            lines += islice(finds, quota)
            complete = complete and next(finds, None) is None
        for line in lines:
            if line.kind in cues.ALARMS:  # a long line is then quoted around its failure
                self._lines.setdefault(line.number, line)
        return Found(sorted({line.number: line for line in lines}.values()), complete)

    def lines_with(self, text: str) -> Iterator[tuple[Line, bool]]:
        """The lines that hold the text, each quoted around it, and whether the text starts it."""
        for segment in self.segments:
            data, number, counted = segment.data, segment.first, 0
            while (place := data.find(text.encode(), counted)) >= 0:
                start = data.rfind(b"\n", 0, place) + 1
                end = (data.find(b"\n", place) + 1 or len(data) + 1) - 1
                number, counted = number + data.count(b"\n", counted, place), end
                yield self._read(segment, data[start:end], number, place - start), place == start

    def last_with(self, text: str, after: int, before: int) -> int | None:
        """The number of the last line between these two that holds the text."""
        for segment in reversed(self.segments):
            if segment.last > after and segment.first < before:
                data, end = segment.data, segment.size
                while (end := data.rfind(text.encode(), 0, end)) >= 0:
                    if after < (number := segment.first + data.count(b"\n", 0, end)) < before:
                        return number
        return None

    def count(self, text: str) -> int:
        """How many of the held lines end with this text."""
        ending = text.encode()
        found = sum(segment.data.count(ending + b"\n") for segment in self.segments)
        return found + self.segments[-1].data.endswith(ending)

    def _row(self, number: int) -> tuple[Segment, bytes] | None:
        index = bisect_left(self._lasts, number)
        if index == len(self.segments) or (segment := self.segments[index]).first > number:
            return None
        if index not in self._rows:
            if len(self._rows) == _MOST_SPLIT:
                self._rows.clear()
            self._rows[index] = segment.data.split(b"\n")
        return segment, self._rows[index][number - segment.first]

    def _row_below(self, number: int) -> bytes:
        found = self._row(number + 1)
        return found[1][:WIDEST] if found else b""

    def _has_alarm(self, segment: Segment) -> bool:
        return any(self._find(segment, cues.ALARMS, cues.LOUD_WORDS))

    def _find(
        self, segment: Segment, kinds: frozenset[LineKind], words: tuple[str, ...]
    ) -> Iterator[Line]:
        """One segment's lines of these kinds; of a long line, the part around the word."""
        data, number, counted, judged = segment.data, segment.first, 0, -1
        for start, end, position, word in _places(data, words):
            if start == judged:
                continue
            row, focus = data[start:end], position - start
            if cues.may_be(kinds, word, _window(row, focus)[0].translate(_NONZERO)):
                number, counted = number + data.count(b"\n", counted, start), start
                below = data[end + 1 : end + 1 + WIDEST].partition(b"\n")[0]
                line = self._read(segment, row, number, focus, below)
                if line.kind in kinds or len(row) <= WIDEST:  # a longer row has other windows
                    judged = start
                if line.kind in kinds:
                    yield line

    def kind_of(self, row: bytes) -> LineKind:
        """The kind of a line, which is remembered for lines that differ only in digits."""
        key = row.translate(_NONZERO)
        if (kind := self._kinds.get(key)) is None:
            if len(self._kinds) == _MOST_REMEMBERED:
                self._kinds.clear()
            kind = self._kinds[key] = cues.classify(row.decode(errors="ignore"))
        return kind

    def _read(
        self, segment: Segment, row: bytes, number: int, focus: int = 0, below: bytes = b""
    ) -> Line:
        shown, cut_before, cut_after = _window(row, focus)
        if (kind := self.kind_of(shown)) is LineKind.CONTROL:
            return Line(number, "", kind)
        whole = text = shown.decode(errors="ignore")  # a cut may fall inside a character
        if b"# " in shown and cues.bare(text).lstrip().startswith("# ") and _TAP_PASS.search(below):
            kind = kind if b"not ok" in below else LineKind.PASSED  # a title, whatever its words
        if self._stamped and not cut_before:
            text = cues.unstamped(text)
        stamp = whole[: len(whole) - len(text)]
        cut_before |= segment.resumes and number == segment.first
        cut_after |= segment.continues and number == segment.last
        return Line(number, f"{CUT * cut_before}{text}{CUT * cut_after}", kind, stamp)


def shortened(text: str, most: int) -> str:
    """The text, with its end cut off and marked if it is longer than `most`."""
    return text if len(text) <= most else text[: most - len(CUT)] + CUT


def _places(data: bytes, words: tuple[str, ...]) -> Iterator[tuple[int, int, int, str]]:
    """Where the words are, in order: the start and end of the line, the position and the word.

    A word is listed once for a line, or several times for a long one.
    """
    resume, windows = dict.fromkeys(words, 0), dict.fromkeys(words, 0)
    start = end = 0
    for position, word in keywords(words).find(data):
        if position < resume[word]:
            continue
        if position >= end:
            start = data.rfind(b"\n", 0, position) + 1
            end = data.find(b"\n", position) + 1 or len(data) + 1
        yield start, end - 1, position, word
        resume[word] = end
        if end - start > WIDEST and windows[word] < _MOST_WINDOWS:
            resume[word] = position + WIDEST // 6
            windows[word] += 1


def _window(row: bytes, focus: int) -> tuple[bytes, bool, bool]:
    """The part of a line to quote, and whether it is cut at its start and at its end."""
    if len(row) <= WIDEST:
        return row, False, False
    start = focus - WIDEST // 6 if focus > WIDEST // 3 else 0
    return row[start : start + WIDEST // 2], start > 0, start + WIDEST // 2 < len(row)
