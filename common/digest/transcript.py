"""Output of any size in bounded memory, with its lines addressed by number."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxkeep.common.digest import cues

CUT = "[…]"
_WIDEST = 700  # bytes of one line that a digest quotes
_BLOCK = 16 * 1024
_MOST_BLOCKS = 640
_ENDING = 64  # blocks at the end, which are always held
_MOST_SPLIT = 32  # blocks kept as lists of lines, which can be many times their size
_SAMPLE = 40  # lines from each of three blocks that tell whether the output is time-stamped


class Block(NamedTuple):
    """Whole lines in UTF-8, or a part of one line that is longer than a block."""

    data: bytes
    first: int  # numbers of the lines that hold its first and its last byte
    last: int
    resumes: bool  # it starts inside a line
    alarm: int  # where the first sign of a failure is, or -1


class Line(NamedTuple):
    number: int
    text: str  # what a digest quotes: verbatim, but for time stamps and the cut of a long line
    kind: cues.Kind


class Transcript:
    """Holds about 10 MB whole; of more, the start, the end and the blocks around failures."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self.blocks: list[Block] = []
        self.whole = True
        number, resumes = 1, False
        for data in _cut(pieces):
            ended = data.endswith(b"\n")
            last = number + data.count(b"\n") - ended
            self.blocks.append(Block(data, number, last, resumes, cues.find(cues.ALARM, data)))
            number, resumes = last + ended, not ended
            if len(self.blocks) > _MOST_BLOCKS:
                self.blocks, self.whole = _thin(self.blocks), False
        self.length = self.blocks[-1].last
        self._stamped = _stamped(self.blocks)
        self._rows: dict[int, list[bytes]] = {}
        self._lines: dict[int, Line] = {}

    def line(self, number: int) -> Line | None:
        """The line, if there is one with this number and it is still held."""
        if number not in self._lines:
            index = bisect_left(self.blocks, number, key=lambda block: block.last)
            if index == len(self.blocks) or (block := self.blocks[index]).first > number:
                return None
            if index not in self._rows:
                if len(self._rows) == _MOST_SPLIT:
                    self._rows.clear()
                self._rows[index] = block.data.split(b"\n")
            self._lines[number] = self._read(block, number, self._rows[index][number - block.first])
        return self._lines[number]

    def alarms(self) -> Iterator[Line]:
        """`find(cues.ALARM)`, without scanning again."""
        return self._matches(cues.ALARM, [(block, block.alarm) for block in self.blocks])

    def find(self, cue: str, last: int = _MOST_BLOCKS) -> Iterator[Line]:
        """The lines that match in the last blocks; of a long line, the part around the match.

        Blocks take turns, so a caller that stops early has a sample of all of them.
        """
        starts = [(block, cues.find(cue, block.data)) for block in self.blocks[-last:]]
        return self._matches(cue, starts)

    def count(self, text: str) -> int:
        """How many of the held lines end with this text."""
        ending = text.encode()
        found = sum(block.data.count(ending + b"\n") for block in self.blocks)
        return found + self.blocks[-1].data.endswith(ending)

    def _matches(self, cue: str, starts: list[tuple[Block, int]]) -> Iterator[Line]:
        turns = deque(start for start in starts if start[1] >= 0)
        turns.rotate(min(_ENDING, len(turns)))  # the ending gets a turn, however many blocks match
        while turns:
            block, position = turns.popleft()
            start = block.data.rfind(b"\n", 0, position) + 1
            row, _, rest = block.data[start:].partition(b"\n")
            number = block.first + block.data.count(b"\n", 0, start)
            line = self._read(block, number, row, position - start)
            if line.kind in cues.ALARMS:
                self._lines.setdefault(number, line)
            yield line
            if rest and (position := cues.find(cue, block.data, start + len(row) + 1)) >= 0:
                turns.append((block, position))

    def _read(self, block: Block, number: int, row: bytes, focus: int = 0) -> Line:
        bare = cues.unstamped(row)
        shown = bare if self._stamped else row
        cut_before = block.resumes and number == block.first
        cut_after = not block.data.endswith(b"\n") and block is not self.blocks[-1]
        if len(shown) > _WIDEST:
            if focus > _WIDEST // 3:
                shown, cut_before = row[focus - _WIDEST // 6 :], True
            cut_after |= len(shown) > _WIDEST // 2
            shown = shown[: _WIDEST // 2]
            bare = cues.unstamped(shown)
        kind = cues.classify(bare)
        if kind is cues.Kind.CONTROL:
            return Line(number, "", kind)
        text = shown.decode(errors="ignore")  # a cut may fall inside a character
        return Line(number, f"{CUT * cut_before}{text}{CUT * cut_after}", kind)


def _cut(pieces: Iterable[str]) -> Iterator[bytes]:
    """Blocks whose bounds depend on the text alone, not on how it arrived."""
    pending = bytearray()
    for piece in pieces:
        for start in range(0, len(piece), 4 * _BLOCK):
            pending += piece[start : start + 4 * _BLOCK].encode(errors="replace")
            while len(pending) > _BLOCK:
                end = pending.rfind(b"\n", 0, _BLOCK) + 1 or _BLOCK
                yield bytes(pending[:end])
                del pending[:end]
    yield bytes(pending)


def _thin(blocks: list[Block]) -> list[Block]:
    near_alarm = [
        blocks[index]
        for index in range(1, len(blocks) - _ENDING)
        if any(block.alarm >= 0 for block in blocks[index - 1 : index + 2])
    ]
    del near_alarm[_MOST_BLOCKS // 4 : -_MOST_BLOCKS // 4]
    return [blocks[0], *near_alarm, *blocks[-_ENDING:]]


def _stamped(blocks: list[Block]) -> bool:
    """Whether something put the time before every line. A time on a few lines is content."""
    sample = [
        row
        for block in (blocks[0], blocks[len(blocks) // 2], blocks[-1])
        for row in block.data.rsplit(b"\n", _SAMPLE)[-_SAMPLE:]
        if row
    ]
    return sum(cues.unstamped(row) != row for row in sample) > 0.8 * len(sample)
