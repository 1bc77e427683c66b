"""ctx_read: one bounded page of a source, by lines, by offset or by pattern."""

import re
import sqlite3
from collections.abc import Iterator
from typing import Any

import re2

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput
from ctxkeep.common.wire.index import Page, Read
from ctxkeep.workers.index.store import lookups
from ctxkeep.workers.index.store.blocks import BlockReader, Piece

PAGE = 8000
_CONTEXT = 2
_SHOWN_LINE = 500
_LONGEST_LINE = 1 << 20  # a longer one is searched in overlapping parts
_OVERLAP = 10_000


def read(db: sqlite3.Connection, request: Read, deadline: Deadline) -> Page:
    source, reader = lookups.find(db, request.project, request.ref), BlockReader(db)
    start, end = request.offset or 0, source.chars
    if start > end:
        raise BadInput(f"offset {start} is past the end: the text has {end} characters")
    if request.lines:
        first, last = request.lines
        if first > source.lines:
            raise BadInput(f"line {first} is past the end: the text has {source.lines} lines")
        start = max(start, reader.offset_of(source.id, first))
        end = reader.offset_of(source.id, min(last, source.lines) + 1)
    if start >= end:
        return Page("", 0, 0, source.lines, None)
    if request.grep:
        return _grep(reader, source, request.grep, start, end, deadline)
    text = reader.between(source.id, start, min(end, start + PAGE))
    if start + len(text) < end:
        text = text[: text.rfind("\n", PAGE // 2) + 1 or PAGE]
    first = reader.line_at(source.id, start)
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
    expression, literal = _compile(pattern)
    shown: dict[int, dict[int, str]] = {}  # by line, then by the offset of each match's excerpt
    following = None
    for number, offset, excerpt in _matches(reader, source.id, expression, start, end, deadline):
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
    return Page("\n".join(lines), first, last, source.lines, following, literal)


def _compile(pattern: str) -> tuple[Any, bool]:
    """Matches the pattern as an expression or as it stands, in time linear in the text."""
    options = re2.Options()
    options.log_errors, options.never_nl, options.never_capture = False, True, True
    options.case_sensitive = any(map(str.isupper, re.sub(r"\\.", "", pattern)))
    as_text = re2.escape(pattern)
    try:
        re2.compile(pattern, options)
        return re2.compile(f"(?m){as_text}|(?:{pattern})".encode(), options), False
    except re2.error:
        return re2.compile(as_text.encode(), options), True


def _matches(
    reader: BlockReader, source: int, expression: Any, start: int, end: int, deadline: Deadline
) -> Iterator[tuple[int, int, str]]:
    """The line, offset and text of each excerpt with a match. A long line can have several."""
    covered = start
    for piece in _whole_lines(reader, source, start, end):
        deadline.check("searching the text")
        text = piece.text.removesuffix("\n")
        data = text.encode()
        while (seen := max(0, covered - piece.start)) <= len(text):
            if not (match := expression.search(data, len(text[:seen].encode()))):
                break
            found = len(data[: match.start()].decode(errors="ignore"))
            begins = text.rfind("\n", 0, found) + 1
            line = text[begins:].partition("\n")[0]
            column = max(0, min(found - begins - _SHOWN_LINE // 4, len(line) - _SHOWN_LINE))
            offset = piece.start + begins + column
            excerpt = _clip(line, column, offset)
            yield piece.line_at(offset), max(offset, covered), excerpt
            # A match that the excerpt's end cuts is shown again, whole, in the next.
            rest = (
                len(line) + 1
                if column + _SHOWN_LINE >= len(line)
                else column + _SHOWN_LINE * 3 // 4
            )
            covered = piece.start + begins + rest


def _whole_lines(reader: BlockReader, source: int, start: int, end: int) -> Iterator[Piece]:
    held = Piece(start, reader.line_at(source, start), "")
    for block in reader.pieces(source, start):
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
        start = reader.offset_of(source.id, number)
        yield number, reader.between(source.id, start, start + _SHOWN_LINE + 1).partition("\n")[0]


def _clip(line: str, column: int, offset: int = 0) -> str:
    """Part of a long line, with the offset that it starts at."""
    before = f"…[offset {offset}] " if column else ""
    return before + line[column : column + _SHOWN_LINE] + "…" * (len(line) > column + _SHOWN_LINE)
