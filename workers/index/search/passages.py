"""The two ways to find chunks: by their words, ranked, and by a substring, newest first."""

import json
import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ctxkeep.common.deadline import Deadline
from ctxkeep.workers.index.search import sieve
from ctxkeep.workers.index.store import schema
from ctxkeep.workers.index.store.blocks import BlockReader

_RANKED = 2000
_LANES_AT_ONCE = 32
_FEW_LANES = 4
_SELECT = (
    "SELECT chunks.id, source, start, start + chunks.chars, line, shape, ref, title, heading"
    " FROM chunks JOIN sources ON sources.id = source WHERE state = 'live' AND "
)


class Passage(NamedTuple):
    """Where a chunk is, and what it is called."""

    chunk: int
    source: int
    start: int
    end: int  # past the chunk's own end where a substring runs on
    line: int
    shape: int | None
    ref: str
    title: str
    heading: str


def find_folded(text: str, needle: str) -> Iterator[tuple[int, int]]:
    """Spans in `text` that hold a case-folded needle. Folding can lengthen a character: ß is ss."""
    folded = text.casefold()
    position = folded.find(needle)
    same = position < 0 or len(folded) == len(text)
    ends = None if same else list(accumulate(map(len, map(str.casefold, text))))
    while position >= 0:
        end = position + len(needle)
        yield (
            (bisect_right(ends, position), bisect_left(ends, end) + 1) if ends else (position, end)
        )
        position = folded.find(needle, end)


class Finder:
    """Finds chunks in one project, or in all if `project` is None."""

    def __init__(self, db: sqlite3.Connection, project: int | None, deadline: Deadline) -> None:
        self.reader = BlockReader(db)
        self._db, self._project, self._deadline = db, project, deadline
        first = schema.word_row(project or 0, 0)
        self._rows = first, first + schema.CHUNK_MASK if project else (1 << 63) - 1
        self._sieved: dict[str, tuple[list[int], int]] = {}
        self._unindexed: list[tuple[int, int]] = db.execute(
            "SELECT source, block FROM backlog JOIN blocks ON id = block"
            " WHERE NOT remove AND (?1 IS NULL OR project = ?1) ORDER BY block DESC",
            (project,),
        ).fetchall()

    def has_word(self, match: str) -> bool:
        query = "SELECT 1 FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? LIMIT 1"
        return bool(match and self._db.execute(query, (match, *self._rows)).fetchall())

    def ranked(self, match: str) -> Iterator[Passage]:
        """The chunks that match an FTS5 expression, by bm25 and then newest first."""
        rows = self._db.execute(
            "SELECT rowid & ? AS chunk FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ?"
            " ORDER BY bm25(words, 5, 1), chunk DESC LIMIT ?",
            (schema.CHUNK_MASK, match, *self._rows, _RANKED),
        )
        try:
            for (chunk,) in rows:
                for row in self._db.execute(_SELECT + "chunks.id = ?", (chunk,)).fetchall():
                    yield Passage(*row)
        finally:
            rows.close()

    def may_contain(self, needle: str) -> bool:
        return bool(self._sieve(needle)[0] or self._unindexed)

    def containing(self, needle: str) -> Iterator[Passage]:
        """The chunks in which a case-folded needle starts."""
        holder = _SELECT + "source = ? AND start <= ? ORDER BY start DESC LIMIT 1"
        lanes, lead = self._sieve(needle)
        for source, block in self._blocks(lanes):
            self._deadline.check("searching")
            piece, covered = self.reader.block(block), 0
            runs_on = lead or needle[0] in piece.text[-len(needle) :].casefold()
            first = max(0, piece.start - lead)
            text = self.reader.between(source, first, piece.end + (len(needle) if runs_on else 0))
            for start, end in find_folded(text, needle):
                if covered <= first + start < piece.end:
                    passage = Passage(*self._db.execute(holder, (source, first + start)).fetchone())
                    covered = passage.end
                    yield passage._replace(end=max(passage.end, first + end))

    def _sieve(self, needle: str) -> tuple[list[int], int]:
        """The lanes of the needle's start or its end, whichever are fewer, and how far in that is.

        The sieve looks at a few dozen characters, and a long path or message begins like many.
        """
        if needle not in self._sieved:
            lanes, lead = sieve.lanes_with(self._db, needle), 0
            if len(lanes) > _FEW_LANES and (last := len(needle) - sieve.OVERLAP) > 0:
                ending = sieve.lanes_with(self._db, needle[last:])
                lanes, lead = (ending, last) if len(ending) < len(lanes) else (lanes, 0)
            self._sieved[needle] = lanes, lead
        return self._sieved[needle]

    def _blocks(self, lanes: list[int]) -> Iterator[tuple[int, int]]:
        yield from self._unindexed
        for first in range(0, len(lanes), _LANES_AT_ONCE):
            yield from self._db.execute(
                "SELECT source, block FROM json_each(?1) CROSS JOIN indexed ON lane = value"
                " JOIN blocks ON blocks.id = block JOIN sources ON sources.id = source"
                " WHERE state = 'live' AND (?2 IS NULL OR project = ?2)"
                " ORDER BY source DESC, block",
                (json.dumps(lanes[first : first + _LANES_AT_ONCE]), self._project),
            ).fetchall()
