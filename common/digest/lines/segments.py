"""Cuts output into segments, and holds as many as a fixed amount of memory allows."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ctxkeep.common import zstd

_SIZE = 16 * 1024
_UNPACKED = 288  # segments at the start, which are held as they are
_MOST_PACKED_BYTES = 20 << 20
_MOST_SEGMENTS = 8192
_ENDING = 64  # segments at the end, which are always held
_MOST_MARKED = 160  # segments held around the first marked ones, and as many around the last


class Segment(NamedTuple):
    """Whole lines in UTF-8, or a part of one line that is longer than a segment."""

    held: bytes
    packed: bool
    size: int
    first: int  # numbers of the lines that hold its first and its last byte
    last: int
    resumes: bool  # it starts inside a line
    continues: bool  # it ends inside a line

    @property
    def data(self) -> bytes:
        return zstd.decompress(self.held) if self.packed else self.held

    def rows(self, widest: int) -> Iterator[tuple[int, str]]:
        """The first characters of each line that starts here, with its number."""
        rows = self.data.decode(errors="ignore").split("\n")[: self.last - self.first + 1]
        numbered = enumerate([row[:widest] for row in rows], self.first)
        if self.resumes:
            next(numbered)
        return numbered


class Held(NamedTuple):
    """The segments that are left."""

    segments: list[Segment]
    unbroken: int  # how many of them come before the first that was dropped


def hold(pieces: Iterable[str], is_marked: Callable[[Segment], bool]) -> Held:
    """Hold all segments, or if they are too many: the start, the end and those near marked ones."""
    held: list[Segment] = []
    marks: dict[Segment, bool] = {}
    packed, whole = 0, True
    for segment in _segments(pieces):
        held.append(segment)
        packed += len(segment.held) * segment.packed
        if packed > _MOST_PACKED_BYTES or len(held) > _MOST_SEGMENTS:
            marks = _near_marked(held[_UNPACKED:-_ENDING], marks, is_marked)
            held[_UNPACKED:-_ENDING] = marks
            packed, whole = sum(len(s.held) for s in held[_UNPACKED:]), False
    return Held(held, len(held) if whole else _UNPACKED)


def _near_marked(
    middle: list[Segment], known: dict[Segment, bool], is_marked: Callable[[Segment], bool]
) -> dict[Segment, bool]:
    """The segments around the first and last marked ones, each with whether it is marked."""
    marked = [known[segment] if segment in known else is_marked(segment) for segment in middle]
    near = [n for n in range(len(middle)) if any(marked[max(n - 1, 0) : n + 2])]
    del near[_MOST_MARKED:-_MOST_MARKED]
    return {middle[n]: marked[n] for n in near}


def _segments(pieces: Iterable[str]) -> Iterator[Segment]:
    number, resumes = 1, False
    for index, (data, is_last) in enumerate(_cut(pieces)):
        ended = data.endswith(b"\n")
        last = number + data.count(b"\n") - ended
        packed = index >= _UNPACKED
        held = zstd.compress(data) if packed else data
        yield Segment(held, packed, len(data), number, last, resumes, not (ended or is_last))
        number, resumes = last + ended, not ended


def _cut(pieces: Iterable[str]) -> Iterator[tuple[bytes, bool]]:
    """Each segment's bytes, and whether it is the last. How the text arrived changes nothing."""
    pending = bytearray()
    for piece in pieces:
        for start in range(0, len(piece), 4 * _SIZE):
            pending += piece[start : start + 4 * _SIZE].encode(errors="replace")
            while len(pending) > _SIZE:
                end = pending.rfind(b"\n", 0, _SIZE) + 1 or _SIZE
                yield bytes(pending[:end]), False
                del pending[:end]
    yield bytes(pending), True
