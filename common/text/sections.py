"""Finds the headings and the code fences of Markdown and reStructuredText."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_HEADING = 120
_STRUCTURE = re.compile(
    r"^(?: {0,3}(?P<rule>([=~^\"*#+-])\2++)[ \t]*+"
    r"|[ \t]*+(?:`{3,}+|~{3,}+).*"
    r"| {0,3}(?P<level>#{1,6})[ \t]++(?P<heading>.+))$",
    re.MULTILINE,
)
_FENCE = re.compile(r"[ \t]*+(`{3,}+(?!.*`)|~{3,}+)(.*)")
_LEVELS = {"#": 1, "*": 1, "=": 1, "-": 2, "~": 3, "^": 4, '"': 5, "+": 5}  # of underlines


class Heading(NamedTuple):
    """A heading, with the offsets of all its lines."""

    start: int
    end: int
    level: int
    name: str
    underlined: bool = False


class Fence(NamedTuple):
    """The offsets of a block of code."""

    start: int
    end: int


class Sections:
    """Reads one text, which may come in several parts."""

    def __init__(self) -> None:
        self._fence = ""  # that opened the code in which the last part ended
        self._underlines = False  # so an indented `#` starts a comment in an example

    def read(self, text: str) -> Iterator[Heading | Fence]:
        """The headings and the blocks of code in the next part, in order."""
        settled = opened = 0
        for line in _STRUCTURE.finditer(text):
            fence = _FENCE.match(line[0])
            if self._fence:
                if fence and fence[1].startswith(self._fence) and not fence[2].strip():
                    yield Fence(opened, line.end())
                    self._fence = ""
            elif self._underlines and line["level"] and line[0][0] == " ":
                continue
            elif heading := _heading(text, line, settled):
                self._underlines |= heading.underlined
                yield heading
            elif fence and not _is_overline(text, line):
                self._fence, opened = fence[1], line.start()
            settled = line.end() + 1
        if self._fence:
            yield Fence(opened, len(text))


def _heading(text: str, line: re.Match[str], settled: int) -> Heading | None:
    if line["level"]:
        name = line["heading"].strip()
        unclosed = name.rstrip("#")
        name = unclosed.strip() if unclosed[-1:] == " " else name
        return Heading(*line.span(), len(line["level"]), name[:LONGEST_HEADING])
    start = text.rfind("\n", 0, max(0, line.start() - 1)) + 1
    name, rule = text[start : line.start()].strip(), line["rule"]
    if not (rule and name and start >= settled and len(name) <= LONGEST_HEADING):
        return None
    if rule[0] not in "=-" and len(rule) < len(name):  # only Markdown's two may be shorter
        return None
    if len(rule) >= len(name) and text.endswith(f"{rule}\n", 0, start):  # not front matter
        start -= len(rule) + 1
    alone = start == 0 or text[start - 2 : start] == "\n\n"
    return Heading(start, line.end(), _LEVELS[rule[0]], name, underlined=True) if alone else None


def _is_overline(text: str, line: re.Match[str]) -> bool:
    """Whether a row of tildes, longer than fences are, has one line between it and another."""
    rule, below = line["rule"] or "", text.find("\n", line.end() + 1) + 1
    return len(rule) > 4 and bool(below) and text.startswith(rule, below)
