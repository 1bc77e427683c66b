"""ctx_read: one bounded page of a source, by lines, by offset or by pattern."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from apsw import Connection

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput
from ctxkeep.common.wire.index import Page, Read
from ctxkeep.workers.index.store import lookups
from ctxkeep.workers.index.store.blocks import BlockReader, Piece

if TYPE_CHECKING:
    from ctxkeep.common.text.pattern import Pattern

PAGE = 8000
_CONTEXT = 2
_SHOWN_LINE = 500
_LONGEST_LINE = 1 << 20  # a longer one is searched in overlapping parts
_OVERLAP = 10_000


def read(db: Connection, request: Read, deadline: Deadline) -> Page:
    source, reader = lookups.find(db, request.project, request.ref), BlockReader(db)
    start, end = request.offset or 0, source.chars
    if start > end:
        raise BadInput(f"offset {start} is past the end: the text has {end} characters")
    if request.lines:
        first, last = request.lines
        if first > source.lines:
            raise BadInput(f"line {first} is past the end: the text has {source.lines} lines")
        start = max(start, reader.offset_of(source.text, first))
        end = reader.offset_of(source.text, min(last, source.lines) + 1)
    if start >= end:
        return Page("", 0, 0, source.lines, None)
    if request.grep:
        return _grep(reader, source, request.grep, start, end, deadline)
    text = reader.between(source.text, start, min(end, start + PAGE))
    if start + len(text) < end:
        text = text[: text.rfind("\n", PAGE // 2) + 1 or PAGE]
    first = reader.line_at(source.text, start)
    following = start + len(text) if start + len(text) < end else None
    return Page(text, first, first + text.count("\n", 0, -1), source.lines, following)


def _grep(
    reader: BlockReader,
    source: lookups.SourceRow,
    pattern: str,
    start: int,
    end: int,
    deadline: Deadline,
) -> Page:
    """Lines as `grep -n -C2` prints them."""
    from ctxkeep.common.text.pattern import Pattern

    expression = Pattern(pattern)
    shown: dict[int, dict[int, str]] = {}  # by line, then by the offset of each match's excerpt
    following = None
    for number, offset, excerpt in _matches(reader, source.text, expression, start, end, deadline):
        around = _neighbours(reader, source, number)
        added = {n: {-1: f"{n}-{_clip(text, 0)}"} for n, text in around if n not in shown}
        earlier = {at: row for at, row in shown.get(number, {}).items() if at >= 0}
        added[number] = earlier | {offset: f"{number}:{excerpt}"}
        if sum(len(row) + 4 for rows in (shown | added).values() for row in rows.values()) > PAGE:
            following = offset
            break
        shown |= added
    numbers, lines = sorted(shown), []
    for n in numbers:
        lines += ["--"] * (n > numbers[0] and n - 1 not in shown) + list(shown[n].values())
    first, last = (numbers[0], numbers[-1]) if numbers else (0, 0)
    return Page("\n".join(lines), first, last, source.lines, following, expression.literal)


def _matches(
    reader: BlockReader, text: int, pattern: "Pattern", start: int, end: int, deadline: Deadline
) -> Iterator[tuple[int, int, str]]:
    """The line, offset and text of each excerpt with a match. A long line can have several."""
    half, covered = _SHOWN_LINE // 2, -1
    for piece in _whole_lines(reader, text, start, end):
        deadline.check("searching the text")
        for begins, line in pattern.lines(piece.text.removesuffix("\n")):
            long = len(line) > _SHOWN_LINE
            for found in pattern.ends(line, half // 4, PAGE // 8) if long else [len(line)]:
                column = max(0, min(found - half, len(line) - _SHOWN_LINE))
                offset = piece.start + begins + column
                if offset - column + found > covered:
                    yield piece.line_at(offset), offset, _clip(line, column, offset)
                    # A match near the excerpt's end is shown again in the next, with what follows.
                    rest = len(line) - column
                    covered = offset + (rest if rest <= _SHOWN_LINE else half * 3 // 2)


def _whole_lines(reader: BlockReader, text: int, start: int, end: int) -> Iterator[Piece]:
    held = Piece(start, reader.line_at(text, start), "")
    for block in reader.pieces(text, start):
        part = block.text[max(0, start - block.start) : end - block.start]
        held = held._replace(text=held.text + part)
        if block.end >= end:
            yield held
            return
        if cut := held.text.rfind("\n") + 1:
            yield held._replace(text=held.text[:cut])
        elif len(held.text) > _LONGEST_LINE:
            # The ellipses keep ^ and $ from matching where we cut.
            cut = len(held.text) - _OVERLAP
            yield held._replace(text=held.text + "…")
            held = held._replace(text=f"{held.text[:cut]}…{held.text[cut + 1 :]}")
        held = Piece(held.start + cut, held.line_at(held.start + cut), held.text[cut:])


def _neighbours(
    reader: BlockReader, source: lookups.SourceRow, line: int
) -> Iterator[tuple[int, str]]:
    for number in range(max(1, line - _CONTEXT), min(source.lines, line + _CONTEXT) + 1):
        start = reader.offset_of(source.text, number)
        yield number, reader.between(source.text, start, start + _SHOWN_LINE + 1).partition("\n")[0]


def _clip(line: str, column: int, offset: int = 0) -> str:
    """Part of a long line, with the offset that it starts at."""
    before = f"…[offset {offset}] " if column else ""
    return before + line[column : column + _SHOWN_LINE] + "…" * (len(line) > column + _SHOWN_LINE)
