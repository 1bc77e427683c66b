"""Cuts text into the chunks that search returns. The chunks of a text tile it exactly."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxkeep.common.text.normalise import Span

TARGET, LONGEST = 1200, 1600
_SHORTEST = 600
_HEADING_CHARS = 120

_STRUCTURE = re.compile(
    r"^(?:[ \t]*+(?P<fence>`{3,}+|~{3,}+)(?P<info>.*)"
    r"| {0,3}(?P<level>#{1,6})[ \t]++(?P<heading>.+)"
    r"| {0,3}(?P<underline>={2,}+|-{2,}+)[ \t]*+)$",
    re.MULTILINE,
)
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
        self._fence = ""  # that opened the code in which the last part ended

    def chunks(self, text: str) -> list[Chunk]:
        sections, fences = self._outline(text)
        return [chunk for section in sections for chunk in _cut(text, section, fences)]

    def _outline(self, text: str) -> tuple[list[Chunk], list[Span]]:
        """The text under each heading, and the code fences that must stay whole."""
        sections: list[Chunk] = []
        fences: list[Span] = []
        start = body = settled = opened = 0
        for line in _STRUCTURE.finditer(text):
            fence = line["fence"]
            if self._fence:
                if fence and fence.startswith(self._fence) and not line["info"].strip():
                    fences.append((opened, line.end()))
                    self._fence = ""
            elif fence:
                if not (fence[0] == "`" and "`" in line["info"]):
                    self._fence, opened = fence, line.start()
            elif heading := _heading(text, line, settled):
                begins, level, name = heading
                # A heading with nothing of its own joins the first heading below it.
                if text[body:begins].strip() or (self._path and level <= self._path[-1][0]):
                    sections.append(Chunk(start, begins, self._title()))
                    start = begins
                above = [entry for entry in self._path if entry[0] < level]
                self._path, body = [*above, (level, name[:_HEADING_CHARS])], line.end()
            settled = line.end() + 1
        if self._fence:
            fences.append((opened, len(text)))
        sections.append(Chunk(start, len(text), self._title()))
        return sections, [(begin, end) for begin, end in fences if end - begin <= LONGEST]

    def _title(self) -> str:
        return " > ".join(name for _, name in self._path)


def _heading(text: str, line: re.Match[str], settled: int) -> tuple[int, int, str] | None:
    """Where the heading begins, its level and its name."""
    if line["level"]:
        name = line["heading"].strip()
        unclosed = name.rstrip("#")
        return line.start(), len(line["level"]), unclosed.strip() if unclosed[-1:] == " " else name
    begins = text.rfind("\n", 0, max(0, line.start() - 1)) + 1
    name = text[begins : line.start()].strip()
    alone = begins == 0 or text[begins - 2 : begins] == "\n\n"
    if name and alone and begins >= settled and len(name) <= _HEADING_CHARS:
        return begins, 1 if line["underline"][0] == "=" else 2, name
    return None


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
