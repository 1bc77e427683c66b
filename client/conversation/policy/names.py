"""Chooses the paths and names that a stub keeps: what an agent cannot guess, and may type later."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ctxkeep.conversation.decisions import Spans

SEARCHED = 200_000
SHORTEST, LONGEST = 10, 120
MOST_BYTES, SHARE, LEAST_BYTES = 1000, 0.25, 100

_TOKEN = re.compile(r"[\w./\\@-]+")
_FILE = re.compile(r"\w\.[A-Za-z][A-Za-z\d]*$")
_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_COMPOUND = re.compile(r"[^\W_]_+[^\W_]|[a-z][A-Z]|[A-Z][A-Z][a-z]")
_DEFINES = re.compile(
    r"(?:\b(?:def|class|func|fn|function|type|struct|enum|interface|trait|const|var|let)"
    r"|\bfunc \([^()]*\)) $"
)
_DEFINITION_ROOM = 60


class FoundName(NamedTuple):
    """A path or a compound identifier, at its place in a text."""

    text: str
    start: int
    is_path: bool


def names_in(text: str) -> Iterator[FoundName]:
    """Each path and each identifier of several words, as often as it occurs."""
    for token in _TOKEN.finditer(text, 0, SEARCHED):
        word = token[0].rstrip(".-")
        if len(word) < SHORTEST or len(word) > LONGEST * 2:
            continue
        if ("/" in word or "\\" in word) and _FILE.search(word):
            yield FoundName(word, token.start(), is_path=True)
            continue
        for part in _WORD.finditer(word):
            if SHORTEST <= len(part[0]) <= LONGEST and _COMPOUND.search(part[0]):
                yield FoundName(part[0], token.start() + part.start(), is_path=False)


def to_keep(text: str, known: Collection[str]) -> Spans:
    """Where the text has the names that its stub keeps, of those that are not `known`.

    What it defines comes first, then paths, then the names that it uses most.
    """
    first: dict[str, FoundName] = {}
    scores: dict[str, float] = {}
    for name in names_in(text):
        if name.text not in known:
            first.setdefault(name.text, name)
            before = text[max(0, name.start - _DEFINITION_ROOM) : name.start]
            weight = 100 if _DEFINES.search(before) else 10 if name.is_path else 1
            scores[name.text] = scores.get(name.text, 0) + weight
    room, spans = min(MOST_BYTES, max(LEAST_BYTES, SHARE * len(text))), []
    for word in sorted(scores, key=scores.__getitem__, reverse=True):
        if (room := room - len(word) - 1) < 0:
            break
        spans.append((first[word].start, first[word].start + len(word)))
    return tuple(sorted(spans))
