"""Cuts text into the chunks that search returns. The chunks of a text tile it exactly."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxkeep.common.text.normalise import Span
from ctxkeep.common.text.sections import Fence, Sections

TARGET, LONGEST = 1200, 1600
_SHORTEST = 600
_SEPARATORS = ("\n", "。", ". ", "！", "？", "; ", "},", " ", ",", "，")


class Chunk(NamedTuple):
    start: int
    end: int
    heading: str  # "Guide > Setup"


def plain(text: str) -> list[Chunk]:
    return list(_cut(text, Chunk(0, len(text), ""), []))


class MarkdownChunker:
    """Chunks Markdown by its headings. A long text can come in several parts."""

    def __init__(self) -> None:
        self._path: list[tuple[int, str]] = []  # the level and name of each open heading
        self._sections = Sections()

    def chunks(self, text: str) -> list[Chunk]:
        sections, fences = self._outline(text)
        return [chunk for section in sections for chunk in _cut(text, section, fences)]

    def _outline(self, text: str) -> tuple[list[Chunk], list[Span]]:
        """The text under each heading, and the code fences that must stay whole."""
        sections: list[Chunk] = []
        fences: list[Span] = []
        start = body = 0
        for found in self._sections.read(text):
            if isinstance(found, Fence):
                fences.append(found)
                continue
            # A heading with nothing of its own joins the first heading below it.
            if text[body : found.start].strip() or (
                self._path and found.level <= self._path[-1][0]
            ):
                sections.append(Chunk(start, found.start, self._title()))
                start = found.start
            above = [entry for entry in self._path if entry[0] < found.level]
            self._path, body = [*above, (found.level, found.name)], found.end
        sections.append(Chunk(start, len(text), self._title()))
        return sections, [(begin, end) for begin, end in fences if end - begin <= LONGEST]

    def _title(self) -> str:
        return " > ".join(name for _, name in self._path)


def _cut(text: str, section: Chunk, fences: Sequence[Span]) -> Iterator[Chunk]:
    start = section.start
    while section.end - start > LONGEST:
        end = _boundary(text, start)
        before = bisect_right(fences, (end, -1)) - 1
        if before >= 0 and end < fences[before][1]:
            begins, ends = fences[before]
            end = min(ends + 1, start + LONGEST) if ends - start <= LONGEST else begins
        yield Chunk(start, end, section.heading)
        start = end
    if start < section.end:
        yield Chunk(start, section.end, section.heading)


def _boundary(text: str, start: int) -> int:
    """The most natural place near the target size: a paragraph's end, a line's, a sentence's."""
    for separator in ("\n\n", *_SEPARATORS):
        shortest = TARGET - 300 if separator == "\n\n" else _SHORTEST
        found = text.rfind(separator, start + shortest, start + TARGET)
        if found < 0:
            found = text.find(separator, start + TARGET - 1, start + LONGEST)
        if found < 0 and separator == "\n":  # a line that fits in a chunk is never cut
            found = text.rfind("\n", start, start + shortest)
            if found >= 0 and text.find("\n", found + 1, found + 1 + LONGEST) < 0:
                found = -1
        if found >= 0:
            return found + len(separator)
    return start + TARGET
