"""A user's pattern, matched as it stands and as a regular expression, in linear time."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress

import hyperscan

from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.normalise import Places, caseless, normalise

_FLAGS = hyperscan.HS_FLAG_UTF8 | hyperscan.HS_FLAG_MULTILINE | hyperscan.HS_FLAG_ALLOWEMPTY
_FEW = 64  # matches in a text, past which each of its lines is tried
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_SPECIAL = re.compile(r"[\0-/:-@\[-`{-\x7f]")


class LineMatcher:
    """Matches within lines, in any normal form or width, and in any case unless it has a capital.

    `literal` says that it is no valid expression.
    """

    def __init__(self, pattern: str) -> None:
        cased = any(map(str.isupper, re.sub(r"\\.", "", pattern)))
        self._scanning = threading.Lock()  # a database has one scratch space
        self._respell = normalise if cased else caseless
        respelled = _NOT_ASCII.sub(lambda run: _escape(self._respell(run[0])), pattern)
        as_text = _escape(self._respell(pattern))
        flags = _FLAGS | (0 if cased else hyperscan.HS_FLAG_CASELESS)
        # A range such as [ぁ-ゟ] can be spoiled by respelling, and then counts as it was written.
        choices = [as_text, pattern, respelled], [as_text, pattern], [as_text]
        for expressions in choices:
            with suppress(hyperscan.error):
                self._database = _compile(expressions, flags)
                self.literal = len(expressions) == 1
                return
        raise BadInput(f"the pattern of {len(pattern):,} characters is too long")

    def lines(self, text: str) -> Iterator[tuple[int, str]]:
        """The offset and the text of each line that matches."""
        if not text.isascii():
            if not self._occurs(text):
                return
        elif len(ends := self._scan(text.encode(), 0, _FEW)) < _FEW:
            # A match may span lines here, so each line that one ends in is tried on its own.
            for start in sorted({text.rfind("\n", 0, end) + 1 for end in ends}):
                end = text.find("\n", start)
                if self._occurs(line := text[start : end if end >= 0 else None]):
                    yield start, line
            return
        offset = 0
        for line in text.split("\n"):
            if self._occurs(line):
                yield offset, line
            offset += len(line) + 1

    def has_line(self, text: str) -> bool:
        """Whether any line of the text matches."""
        return any(self.lines(text.removesuffix("\n")))

    def ends(self, line: str, apart: int, most: int) -> list[int]:
        """Where the first matches in a line end, but for those within `apart` bytes of another."""
        found: set[int] = set()
        for copy in self._spellings(line):
            data = copy.encode()
            if ends := self._scan(data, apart, most):
                places = Places(line, copy)
                found.update(places.end(len(data[:end].decode(errors="ignore"))) for end in ends)
        return sorted(found)[:most]

    def _occurs(self, text: str) -> bool:
        return any(self._scan(copy.encode(), 0, 1) for copy in self._spellings(text))

    def _spellings(self, text: str) -> Iterable[str]:
        return (text,) if text.isascii() else dict.fromkeys([text, self._respell(text)])

    def _scan(self, data: bytes, apart: int, most: int) -> list[int]:
        ends: list[int] = []

        def on_match(_id: int, _start: int, end: int, _flags: int, _context: object) -> bool:
            if not ends or end - ends[-1] >= apart:
                ends.append(end)
            return len(ends) == most

        with self._scanning, suppress(hyperscan.ScanTerminated):
            self._database.scan(data, on_match)
        return ends


def _compile(expressions: list[str], flags: int) -> hyperscan.Database:
    encoded = [each.replace("\0", r"\x00").encode() for each in dict.fromkeys(expressions)]
    database = hyperscan.Database()
    database.compile(encoded, ids=list(range(len(encoded))), flags=[flags] * len(encoded))
    return database


def _escape(text: str) -> str:
    return _SPECIAL.sub(lambda special: f"\\x{ord(special[0]):02x}", text)
