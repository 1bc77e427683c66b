"""A map of some output: rows that each start with a range of its lines."""

from collections.abc import Iterable
from typing import NamedTuple

from ctxkeep.common.digest.lines.quotation import GAP
from ctxkeep.common.digest.lines.reader import shortened
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.text.phrase import Phrase

TITLE = Phrase(
    "[A map, not the text: {what}. Rows start with their lines in the ref.]",
    "[以下是索引，不是原文：{what}。每行开头是它在 ref 中的行号。]",
)
JOINED = Phrase("{first} … {last} [{count} in all]", "{first} … {last} [共 {count} 项]")
WIDEST = 160
MOST_NAMED = 120  # records that are alike; of more, a map names only the odd ones
URGENT = -1  # the rank of a detail that is shown even when the parts fill the room
_MOST_PARTS = 4096
_MOST_DETAILS = 4096


class Row(NamedTuple):
    """A row of a map."""

    first: int
    last: int
    text: str
    rank: float = 0  # details of a lower rank are taken first
    owner: int = 0  # the first line of the row without which this one must not be shown


class _MapPart(NamedTuple):
    """One part of the output, or several that follow one another."""

    first: int
    last: int
    text: str
    body: str = ""  # shown under it, unless it is joined with others
    last_text: str = ""
    joined: int = 1


class Overview:
    """Collects parts, which are all named, and details, which get the room that is left."""

    def __init__(self, output: LongOutput) -> None:
        self._output = output
        self._parts: list[_MapPart] = []
        self._stride = 1  # how many parts share a row
        self._details = [
            Row(line.number, line.number, line.text, URGENT) for line in output.complaints
        ]

    def add_part(self, first: int, last: int, text: str, body: str = "") -> None:
        part = _MapPart(first, last, shortened(text, 2 * WIDEST), body)
        if self._parts and self._parts[-1].joined < self._stride:
            part = _join(self._parts.pop(), part)
        self._parts.append(part)
        if len(self._parts) > _MOST_PARTS:
            self._halve()

    def add_detail(self, row: Row) -> None:
        self._details.append(row)
        if len(self._details) > 2 * _MOST_DETAILS:
            self._details = sorted(self._details, key=lambda row: row.rank)[:_MOST_DETAILS]

    def write(self, what: str, *, more_room: int = 0) -> str:
        """The map. It outgrows the room only to name every part, or by `more_room`."""
        output, reader = self._output, self._output.reader
        head = [TITLE(output.language, what=shortened(what, 400))]
        tail = []
        if reader.last_row < reader.length:
            first, last = (reader.before + n for n in (reader.last_row + 1, reader.length))
            tail = [GAP(output.language, first=first, last=last)]
        details = sorted(self._details, key=lambda row: row.rank)
        once = {(row.first, row.text[:40]): row for row in details if row.rank <= URGENT}
        urgent = self._fitting(list(once.values()), output.room // 2)
        fixed = _size([*head, *tail, *map(self._written, urgent)])
        parts = self._part_rows()
        if fixed + _size(map(self._written, parts)) > output.limit:
            while fixed + _size(map(self._written, parts)) > output.room and len(parts) > 1:
                self._halve()
                parts = self._part_rows()
        left = min(output.room + more_room, output.limit) - fixed - _size(map(self._written, parts))
        if self._stride > 1:  # a detail would stand under the name of another part
            left = 0
        details = urgent + self._fitting([row for row in details if row.rank > URGENT], left)
        rows = sorted(parts + details, key=lambda row: row.first)
        return "\n".join([*head, *map(self._written, rows), *tail])

    def _written(self, row: Row) -> str:
        first, last = (self._output.reader.before + n for n in (row.first, row.last))
        return f"{first}-{last} {row.text}" if last > first else f"{first} {row.text}"

    def _fitting(self, rows: list[Row], room: int) -> list[Row]:
        """The rows that fit, with the first served first. Each brings its owners along."""
        taken: dict[Row, None] = {}
        by_first = {row.first: row for row in reversed(rows) if row.last > row.first}
        for row in rows:
            family = [row]
            while (owner := by_first.get(family[-1].owner)) and owner not in family:
                family.append(owner)
            new = [member for member in reversed(family) if member not in taken]
            if (size := _size(map(self._written, new))) <= room:
                taken.update(dict.fromkeys(new))
                room -= size
        return list(taken)

    def _halve(self) -> None:
        parts = self._parts
        self._parts = [_join(*parts[n : n + 2]) for n in range(0, len(parts), 2)]
        self._stride *= 2

    def _part_rows(self) -> list[Row]:
        language = self._output.language
        return [
            Row(
                part.first,
                part.last,
                JOINED(language, first=part.text, last=part.last_text, count=part.joined)
                if part.joined > 1
                else f"{part.text}\n{part.body}"
                if part.body
                else part.text,
            )
            for part in self._parts
        ]


def offset_mark(output: LongOutput, offset: int) -> str:
    """Says where a row starts within a long line, unless the ref holds earlier output too."""
    return "" if output.reader.before else f"[offset {offset}] "


def _join(part: _MapPart, later: _MapPart | None = None) -> _MapPart:
    if later is None:
        return part
    first, last = min(part.first, later.first), max(part.last, later.last)
    return _MapPart(
        first, last, part.text, "", later.last_text or later.text, part.joined + later.joined
    )


def _size(rows: Iterable[str]) -> int:
    return sum(len(row) + 1 for row in rows)
