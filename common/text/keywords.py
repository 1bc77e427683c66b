"""Finds many words in a text at once."""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import hyperscan

_WORTH_COMPILING = 10_000_000  # bytes times words, which take as long as loading hyperscan does


class Keywords:
    """Finds words in bytes. A word in lower case stands for any case of its ASCII letters.

    It looks for each word in turn, until that has cost as much as compiling them into one search.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self._words = [(word, word.encode()) for word in words]
        self._work = 0
        self._database: hyperscan.Database | None = None
        self._scanning = threading.Lock()  # a database has one scratch space

    def find(self, data: bytes) -> list[tuple[int, str]]:
        """The start and the word of each occurrence, in order. They may overlap."""
        self._work += len(data) * len(self._words)
        return sorted(self._each(data) if self._work <= _WORTH_COMPILING else self._all(data))

    def _each(self, data: bytes) -> list[tuple[int, str]]:
        found, lower = [], data.lower()
        for word, needle in self._words:
            text, start = lower if needle == needle.lower() else data, -1
            while (start := text.find(needle, start + 1)) >= 0:
                found.append((start, word))
        return found

    def _all(self, data: bytes) -> list[tuple[int, str]]:
        found, words = [], self._words

        def on_match(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
            word, needle = words[index]
            found.append((end - len(needle), word))

        with self._scanning:
            self._database = self._database or _compile([needle for _, needle in words])
            self._database.scan(data, on_match)
        return found


def _compile(needles: list[bytes]) -> "hyperscan.Database":
    import hyperscan

    database = hyperscan.Database()
    database.compile(
        [b"".join(b"\\x%02x" % byte for byte in needle) for needle in needles],
        ids=list(range(len(needles))),
        flags=[hyperscan.HS_FLAG_CASELESS * (needle == needle.lower()) for needle in needles],
    )
    return database
