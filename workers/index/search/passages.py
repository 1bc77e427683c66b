"""The two ways to find chunks: by their words, ranked, and by a substring, newest first."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from apsw import Connection

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.text.normalise import SHRINKS, caseless, find_caseless
from ctxkeep.workers.index.search.scope import Scope
from ctxkeep.workers.index.store import word_index
from ctxkeep.workers.index.store.blocks import BlockReader

_RANKED = 2000
_COMMON = 500  # chunks of output
_BY_BM25 = f"bm25(words, 5, 1), rowid & {word_index.ID_MASK} DESC"
_LANES_AT_ONCE = 32
_FEW_BLOCKS = 200
_FEW_LANES = 4
_CHUNK = "SELECT id, text, start, start + chars, line, shape, heading FROM chunks"


class Passage(NamedTuple):
    """Where a chunk is, and what it is called in one of the sources that have it."""

    chunk: int
    text: int
    start: int
    end: int  # past the chunk's own end where a substring runs on
    line: int
    shape: int | None
    heading: str
    ref: str
    title: str
    is_document: bool


class Finder:
    """Finds the chunks in one scope, with at most `copies` of any that are alike or shared.

    `crowded` says that many of the project's chunks are outside the scope.
    """

    def __init__(
        self, db: Connection, scope: Scope, copies: int, crowded: bool, deadline: Deadline
    ) -> None:
        self.reader = BlockReader(db)
        self._db, self._scope, self._deadline = db, scope, deadline
        self._copies, self._crowded = copies, crowded
        self._rows = [word_index.row_id(scope.project or 0, id) for id in scope.rows]
        if scope.project is None:
            self._rows[1] = (1 << 63) - 1
        self._sieved: dict[str, tuple[list[int], int]] = {}
        self._holders: dict[int, list[tuple[str, str, bool]]] = {}  # by text
        # Only earlier runs wait in the `later` backlog without being indexed.
        self._unindexed: list[tuple[int, int]] = list(
            db.execute(
                "SELECT text, block FROM backlog CROSS JOIN blocks ON blocks.id = block"
                f" CROSS JOIN texts ON texts.id = text WHERE later IN (0, ?) AND {scope.texts}"
                " AND block NOT IN (SELECT block FROM indexed) ORDER BY +block DESC",
                (scope.earlier,),
            )
        )

    def has_word(self, match: str) -> bool:
        query = "SELECT 1 FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? LIMIT 1"
        return bool(match and self._db.execute(query, (match, *self._rows)).get)

    def ranked(self, match: str) -> Iterator[Passage]:
        """The chunks that match an FTS5 expression, by bm25 and then newest first."""
        return self._matching(match, self._rows, _BY_BM25)

    def ranked_unless_common(self, match: str) -> Iterator[Passage]:
        """As `ranked`, but if very much output matches: the documents, and then output by age.

        Ranking takes time for every match, and tells little among thousands of log lines.
        """
        if self._scope.project is None:
            return self.ranked(match)
        first, last = self._rows
        documents = first & ~word_index.PROJECT_ROWS | word_index.DOCUMENT
        output = [first, min(last, documents - 1)]
        probe = f"SELECT count(*) FROM ({self._select} ORDER BY rowid DESC LIMIT {_COMMON + 1})"
        in_documents = self._matching(match, [documents, last], _BY_BM25)
        if not (in_output := self._db.execute(probe, (match, *output)).get):
            return in_documents
        if in_output <= _COMMON:
            return self.ranked(match)
        return chain(in_documents, self._matching(match, output, "rowid DESC"))

    @cached_property
    def _select(self) -> str:
        """The query for the rows in a range that match, and that may be in scope."""
        in_scope = (
            f"words.rowid & {word_index.ALIAS} OR EXISTS (SELECT 1 FROM chunks CROSS JOIN texts"
            f" ON texts.id = text WHERE chunks.id = words.rowid & {word_index.ID_MASK}"
            f" AND {self._scope.texts})"
        )
        query = "SELECT rowid AS row FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ?"
        return f"{query} AND ({in_scope})" if self._crowded else query

    def _matching(self, match: str, rows: list[int], order: str) -> Iterator[Passage]:
        shape = f"SELECT shape FROM chunks WHERE id = row & {word_index.ALIAS | word_index.ID_MASK}"
        query = f"SELECT row, ({shape}) FROM ({self._select} ORDER BY {order} LIMIT {_RANKED})"
        shapes: Counter[int] = Counter()
        # A cursor that was left open would keep the snapshot.
        with closing(self._db.execute(query, (match, *rows))) as found:
            for row, its_shape in found:
                if self._has_room_for(its_shape, shapes):
                    find = self._aliased if row & word_index.ALIAS else self._passages
                    yield from find(row & word_index.ID_MASK)

    def _has_room_for(self, shape: int | None, shapes: Counter[int]) -> bool:
        """Count a chunk in its pass, and say whether few enough of its shape came before it."""
        if shape is None:
            return True
        shapes[shape] += 1
        return shapes[shape] <= self._copies

    def may_contain(self, needle: str) -> bool:
        return bool(self._sieve(needle)[0] or self._unindexed)

    def containing(self, needle: str) -> Iterator[Passage]:
        """The chunks in which a caseless needle starts."""
        holder = "SELECT id, shape, start + chars FROM chunks WHERE text = ? AND start <= ?"
        shapes: Counter[int] = Counter()
        lanes, lead = self._sieve(needle)
        reach = SHRINKS * len(needle)
        for text, block in self._blocks(lanes):
            self._deadline.check("searching")
            piece, covered = self.reader.block(block), 0
            searched, first = piece.text, max(0, piece.start - SHRINKS * lead)
            if lead or _may_run_on(searched[-reach:], needle):
                searched = self.reader.between(text, first, piece.end + reach)
            for start, end in find_caseless(searched, needle):
                if covered <= first + start < piece.end:
                    query = f"{holder} ORDER BY start DESC LIMIT 1"
                    chunk, shape, covered = self._db.execute(query, (text, first + start)).get
                    if not self._has_room_for(shape, shapes):
                        continue
                    for passage in self._passages(chunk):
                        yield passage._replace(end=max(passage.end, first + end))

    def _passages(self, chunk: int) -> list[Passage]:
        """One chunk, once for each source in scope that has it."""
        if (row := self._db.execute(f"{_CHUNK} WHERE id = ?", (chunk,)).get) is None:
            return []
        if (text := row[1]) not in self._holders:
            self._holders[text] = self._sources("text = ?", text)
        return [Passage._make(row + source) for source in self._holders[text]]

    def _aliased(self, source: int) -> list[Passage]:
        """What an alias leads to: its source's first chunk."""
        first = f"{_CHUNK} WHERE text = (SELECT text FROM sources WHERE id = ?) AND start = 0"
        row = self._db.execute(first, (source,)).get
        return [Passage._make(row + own) for own in self._sources("sources.id = ?", source) if row]

    def _sources(self, condition: str, value: int) -> list[tuple[str, str, bool]]:
        """The ref, title and kind of the newest sources in scope that meet the condition."""
        return list(
            self._db.execute(
                f"SELECT ref, {self._scope.title}, texts.kind != 'output' FROM sources"
                f" JOIN texts ON texts.id = text WHERE {condition} AND {self._scope.texts}"
                f" AND {self._scope.sources} ORDER BY sources.id DESC LIMIT ?",
                (value, self._copies),
            )
        )

    def _sieve(self, needle: str) -> tuple[list[int], int]:
        """The lanes of the needle's start or its end, whichever are fewer, and how far in that is.

        The sieve looks at a few dozen characters, and a long path or message begins like many.
        """
        from ctxkeep.workers.index.search import sieve

        if needle not in self._sieved:
            lanes, lead = sieve.lanes_with(self._db, needle), 0
            if len(lanes) > _FEW_LANES and (last := len(needle) - sieve.OVERLAP) > 0:
                ending = sieve.lanes_with(self._db, needle[last:])
                lanes, lead = (ending, last) if len(ending) < len(lanes) else (lanes, 0)
            self._sieved[needle] = lanes, lead
        return self._sieved[needle]

    def _blocks(self, lanes: list[int]) -> Iterator[tuple[int, int]]:
        """The blocks in scope that are in these lanes or in none, the newest texts first."""
        yield from self._unindexed
        if len(lanes) > _LANES_AT_ONCE:  # the scope may be a small part of the store
            query = (
                "SELECT text, block, lane FROM texts CROSS JOIN blocks ON text = texts.id"
                f" CROSS JOIN indexed ON block = blocks.id WHERE {self._scope.texts} LIMIT ?"
            )
            if len(own := list(self._db.execute(query, (_FEW_BLOCKS,)))) < _FEW_BLOCKS:
                wanted = set(lanes)
                own.sort(key=lambda row: (-row[0], row[1]))
                yield from ((text, block) for text, block, lane in own if lane in wanted)
                return
        for first in range(0, len(lanes), _LANES_AT_ONCE):
            yield from list(
                self._db.execute(
                    "SELECT text, block FROM json_each(?1) CROSS JOIN indexed ON lane = value"
                    " CROSS JOIN blocks ON blocks.id = block CROSS JOIN texts ON texts.id = text"
                    f" WHERE {self._scope.texts} ORDER BY text DESC, block",
                    (json.dumps(lanes[first : first + _LANES_AT_ONCE]),),
                )
            )


def _may_run_on(ending: str, needle: str) -> bool:
    """Whether a needle may start in a block's ending, and go on in the next block."""
    return (ending[-1] != "\n" or "\n" in needle) and needle[0] in caseless(ending)
