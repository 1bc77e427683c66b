"""Finds many words in a text at once."""

import threading
from collections.abc import Iterable
from functools import cache

import hyperscan


class Keywords:
    """Finds words in bytes. A word in lower case stands for any case of its ASCII letters."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = [(word, len(word.encode())) for word in words]
        self._scanning = threading.Lock()  # a database has one scratch space
        self._database = hyperscan.Database()
        needles = [word.encode() for word, _ in self._words]
        self._database.compile(
            needles,
            ids=list(range(len(needles))),
            flags=[hyperscan.HS_FLAG_CASELESS * (needle == needle.lower()) for needle in needles],
            literal=True,
        )

    def find(self, data: bytes) -> list[tuple[int, str]]:
        """The start and the word of each occurrence, in order. They may overlap."""
        found = []

        def on_match(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
            word, length = self._words[index]
            found.append((end - length, word))

        with self._scanning:
            self._database.scan(data, on_match)
        return sorted(found)


@cache
def keywords(words: tuple[str, ...]) -> Keywords:
    """The search for these words, which is compiled once."""
    return Keywords(words)
