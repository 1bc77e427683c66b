"""Finds many words in a text at once."""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import hyperscan

_WORTH_COMPILING = 10_000_000  # bytes times words, which take as long as loading hyperscan does
_CALL_BYTES = 50  # starting a search takes as long as searching so many bytes


class Keywords:
    """Finds words in bytes. A word in lower case stands for any case of its ASCII letters.

    It looks for each word in turn, until that has cost as much as compiling them into one search.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self._words = [(word, word.encode()) for word in words]
        self._as_text = [
            (w, data.decode("latin-1"), data == data.lower()) for w, data in self._words
        ]
        self._work = 0
        self._database: hyperscan.Database | None = None
        self._scanning = threading.Lock()  # a database has one scratch space

    def find(self, data: bytes) -> list[tuple[int, str]]:
        """The start and the word of each occurrence, in order. They may overlap."""
        return sorted(self._all(data) if self._is_worth_compiling(data) else self._each(data))

    def present(self, data: bytes) -> frozenset[str]:
        """The words that occur."""
        if self._is_worth_compiling(data):
            return frozenset([word for _, word in self._all(data)])
        texts = data.decode("latin-1"), data.lower().decode("latin-1")  # `in` is quicker on a str
        return frozenset([word for word, needle, lower in self._as_text if needle in texts[lower]])

    def _is_worth_compiling(self, data: bytes) -> bool:
        self._work += (len(data) + _CALL_BYTES) * len(self._words)
        return self._work > _WORTH_COMPILING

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
