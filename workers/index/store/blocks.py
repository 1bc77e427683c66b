"""Stored text, read back from its blocks."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import zstandard

_CACHED = 64


class Piece(NamedTuple):
    """Some text, with the offset and the line at which it starts."""

    start: int
    line: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def line_at(self, offset: int) -> int:
        return self.line + self.text.count("\n", 0, offset - self.start)


class BlockReader:
    """Reads stored text within one transaction, and remembers the blocks that it unpacked."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._decompress = zstandard.ZstdDecompressor().decompress
        self._cache: dict[int, Piece] = {}

    def unpack(self, data: bytes) -> str:
        return self._decompress(data).decode()

    def block(self, id: int) -> Piece:
        if id not in self._cache:
            if len(self._cache) == _CACHED:
                del self._cache[next(iter(self._cache))]
            query = "SELECT start, line, data FROM blocks WHERE id = ?"
            start, line, data = self._db.execute(query, (id,)).fetchone()
            self._cache[id] = Piece(start, line, self.unpack(data))
        return self._cache[id]

    def pieces(self, source: int, offset: int = 0) -> Iterator[Piece]:
        """The block that holds `offset`, and those after it."""
        query = "SELECT id FROM blocks WHERE source = ? AND start <= ? ORDER BY start DESC LIMIT 1"
        while row := self._db.execute(query, (source, offset)).fetchone():
            if (piece := self.block(row[0])).end <= offset:
                return
            yield piece
            offset = piece.end

    def between(self, source: int, start: int, end: int) -> str:
        parts = []
        for piece in self.pieces(source, start):
            parts.append(piece.text[max(0, start - piece.start) : end - piece.start])
            if piece.end >= end:
                break
        return "".join(parts)

    def line_at(self, source: int, offset: int) -> int:
        return next(self.pieces(source, offset)).line_at(offset)

    def offset_of(self, source: int, line: int) -> int:
        """Where the line begins. For a line past the last, the length of the text."""
        query = (
            "SELECT id FROM blocks WHERE source = ? AND line < ?"
            " ORDER BY line DESC, id DESC LIMIT 1"
        )
        if (row := self._db.execute(query, (source, line)).fetchone()) is None:
            return 0
        piece = self.block(row[0])
        parts = piece.text.split("\n", line - piece.line)
        return piece.end - len(parts[-1]) if len(parts) > line - piece.line else piece.end
