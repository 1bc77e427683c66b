"""Stored text, read back from its blocks."""

from collections.abc import Iterator
from typing import NamedTuple

from apsw import Connection

from ctxkeep.common import zstd

_CACHED = 64


class BlockText(NamedTuple):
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

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._cache: dict[int, BlockText] = {}

    def block(self, id: int) -> BlockText:
        if id not in self._cache:
            if len(self._cache) == _CACHED:
                del self._cache[next(iter(self._cache))]
            query = "SELECT start, line, data FROM blocks WHERE id = ?"
            start, line, data = self._db.execute(query, (id,)).get
            self._cache[id] = BlockText(start, line, zstd.decompress(data).decode())
        return self._cache[id]

    def pieces(self, text: int, offset: int = 0) -> Iterator[BlockText]:
        """The block that holds `offset`, and those after it."""
        query = "SELECT id FROM blocks WHERE text = ? AND start <= ? ORDER BY start DESC LIMIT 1"
        while row := self._db.execute(query, (text, offset)).fetchone():
            if (piece := self.block(row[0])).end <= offset:
                return
            yield piece
            offset = piece.end

    def between(self, text: int, start: int, end: int) -> str:
        """The characters of a text from one offset to another."""
        parts = []
        for piece in self.pieces(text, start):
            parts.append(piece.text[max(0, start - piece.start) : end - piece.start])
            if piece.end >= end:
                break
        return "".join(parts)

    def line_at(self, text: int, offset: int) -> int:
        return next(self.pieces(text, offset)).line_at(offset)

    def offset_of(self, text: int, line: int) -> int:
        """Where the line begins. For a line past the last, the length of the text."""
        query = (
            "SELECT id FROM blocks WHERE text = ? AND line < ? ORDER BY line DESC, id DESC LIMIT 1"
        )
        if (row := self._db.execute(query, (text, line)).fetchone()) is None:
            return 0
        piece = self.block(row[0])
        parts = piece.text.split("\n", line - piece.line)
        return piece.end - len(parts[-1]) if len(parts) > line - piece.line else piece.end
