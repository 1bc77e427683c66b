"""Regular expressions that cost nothing until they are used, and a quick search for many words."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

# Few characters, the rarer first, of which each of our keywords has one. Each costs a pass.
_PIVOTS = "kpgxyucfa"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """The pattern, compiled at its first use. Its classes, such as `\\w`, are ASCII only."""
    return re.compile(pattern, re.ASCII)


class Keywords:
    """Finds lower-case words in a text, in whatever case they are written there.

    `re` is ten times as fast on a pattern that starts with one fixed character as on a choice of
    words. So ASCII words are grouped by a character of theirs, the pivot, which is sought first.
    """

    def __init__(self, words: Mapping[str, str]) -> None:
        """`words` gives for each word a pattern that has to follow it, which may be empty."""
        self._followers = words
        self._groups: dict[str, list[str]] = {}
        self._others: list[str] = []
        for word in words:
            if word.isascii():
                pivot = next((char for char in _PIVOTS if char in word[:-1]), word[0])
                self._groups.setdefault(pivot, []).append(word)
            else:
                self._others.append(word)
        self._patterns: dict[str, re.Pattern[bytes]] = {}

    def find(self, text: str) -> Iterator[tuple[int, str]]:
        """Each occurrence's start and word, in no order."""
        lowered = text.encode("latin-1", "replace").lower()  # a byte for each character
        for pivot, words in self._groups.items():
            if ord(pivot) in lowered:
                for match in self._pattern(pivot).finditer(lowered):
                    word = words[(match.lastindex or 0) - 1]
                    yield match.end() - len(word), word
        if not text.isascii():
            for word in self._others:
                yield from ((start, word) for start in occurrences(word, text))

    def _pattern(self, pivot: str) -> re.Pattern[bytes]:
        if pivot not in self._patterns:
            choices = (
                f"{re.escape(word.partition(pivot)[2])}(?<={re.escape(word)})"
                f"(?={self._followers[word]})()"
                for word in self._groups[pivot]
            )
            self._patterns[pivot] = re.compile(
                f"{re.escape(pivot)}(?:{'|'.join(choices)})".encode()
            )
        return self._patterns[pivot]


def occurrences(part: str, text: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    """Where `part` starts in `text[start:end]`, without overlaps."""
    while (start := text.find(part, start, end)) >= 0:
        yield start
        start += len(part)
