"""The lines of a stored text that match a pattern, as `grep -n` prints them."""

from collections.abc import Collection, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.text.json_records import LONGEST_RECORD, records_in
from ctxkeep.common.text.line_matcher import LineMatcher
from ctxkeep.common.text.normalise import Span
from ctxkeep.common.wire.index import MAX_COUNTED, Page, Read
from ctxkeep.workers.index.store.blocks import BlockReader, BlockText
from ctxkeep.workers.index.store.lookups import SourceRow

_SHOWN_LINE = 500
_LONGEST_LINE = 1 << 20  # a longer one is searched in overlapping parts
_OVERLAP = 10_000
_MOST_ENDS = 1000  # matches in one line that are looked at, which is more than fill a page


class Excerpt(NamedTuple):
    """A line with a match, or the part of a long line that is around one."""

    line: int
    offset: int
    text: str


def grep(
    reader: BlockReader,
    source: SourceRow,
    request: Read,
    spans: list[Span],
    room: int,
    deadline: Deadline,
) -> Page:
    """A page of the matches in these spans of characters, and how many lines or records match."""
    pattern = LineMatcher(request.grep or "")
    pieces = (piece for span in spans for piece in _whole_lines(reader, source.text, *span))
    rows: dict[int, list[str]] = {}  # by line
    matching: set[int] = set()
    following, count = None, 0
    for piece in pieces:
        deadline.check("searching the text")
        for number, offset, line in _matching_lines(pattern, piece):
            is_new = number not in matching  # a very long line comes in parts
            records = _matching_records(pattern, number, offset, line)
            for excerpt in (
                () if following is not None else records or _excerpts(pattern, number, offset, line)
            ):
                added = _context(reader, source, pattern, number, request.context, rows)
                added[number] = [*rows.get(number, [])] if number in matching else []
                added[number].append(f"{number}:{excerpt.text}")
                if rows and sum(len(row) + 4 for row in chain(*(rows | added).values())) > room:
                    following = excerpt.offset
                    rows = {n: held for n, held in rows.items() if n < number or n in matching}
                    break
                rows |= added
                matching.add(number)
            count += len(records) or is_new
            matching.add(number)
            if count >= MAX_COUNTED and following is not None:
                return _page(rows, source, following, pattern, MAX_COUNTED)
    return _page(rows, source, following, pattern, count)


def _page(
    rows: dict[int, list[str]],
    source: SourceRow,
    following: int | None,
    pattern: LineMatcher,
    count: int,
) -> Page:
    numbers, lines = sorted(rows), []
    for n in numbers:
        lines += ["--"] * (n > numbers[0] and n - 1 not in rows) + rows[n]
    first, last = (numbers[0], numbers[-1]) if numbers else (0, 0)
    return Page("\n".join(lines), first, last, source.lines, following, pattern.literal, count)


def _matching_lines(pattern: LineMatcher, piece: BlockText) -> Iterator[tuple[int, int, str]]:
    """The number, offset and text of each line that matches."""
    number, counted = piece.line, 0
    for begins, line in pattern.lines(piece.text.removesuffix("\n")):
        number, counted = number + piece.text.count("\n", counted, begins), begins
        yield number, piece.start + begins, line


def _matching_records(pattern: LineMatcher, number: int, offset: int, line: str) -> list[Excerpt]:
    """If a long line is JSON: each record that matches, whole, and any matches between records."""
    spans = list(records_in(line)) if len(line) > _SHOWN_LINE else []
    edges = [0, *chain(*spans), len(line)] if spans else []
    found: list[Excerpt] = []
    for place, (start, end) in enumerate(pairwise(edges)):
        if (part := line[start:end]).strip(", ") and pattern.has_line(part):
            is_record, mark = place % 2, f"…[offset {offset + start}] " * (len(part) < len(line))
            whole = [Excerpt(number, offset + start, mark + part)]
            is_short = is_record or len(part) <= _SHOWN_LINE
            found += whole if is_short else _excerpts(pattern, number, offset + start, part)
    return found


def _excerpts(pattern: LineMatcher, number: int, offset: int, line: str) -> Iterator[Excerpt]:
    """The line itself, or if it is long, as many parts as show all its matches."""
    if len(line) <= _SHOWN_LINE:
        yield Excerpt(number, offset, line)
        return
    half, covered = _SHOWN_LINE // 2, -1
    for found in pattern.ends(line, half // 4, _MOST_ENDS):
        if found > covered:
            column = max(0, min(found - half, len(line) - _SHOWN_LINE))
            yield Excerpt(number, offset + column, _clip(line, column, offset + column))
            # A match near the excerpt's end is shown again in the next, with what follows it.
            covered = len(line) if column + _SHOWN_LINE >= len(line) else column + half * 3 // 2


def _context(
    reader: BlockReader,
    source: SourceRow,
    pattern: LineMatcher,
    line: int,
    reach: int,
    shown: Collection[int],
) -> dict[int, list[str]]:
    """The rows for the lines around a match, but for those that are shown or are matches too."""
    rows = {}
    for number in range(max(1, line - reach), min(source.lines, line + reach) + 1):
        if number not in shown:
            start = reader.offset_of(source.text, number)
            text = reader.between(source.text, start, start + _SHOWN_LINE + 1).partition("\n")[0]
            if not pattern.has_line(text):
                rows[number] = [f"{number}-{_clip(text, 0)}"]
    return rows


def _whole_lines(reader: BlockReader, text: int, start: int, end: int) -> Iterator[BlockText]:
    held = BlockText(start, reader.line_at(text, start), "")
    for block in reader.pieces(text, start):
        part = block.text[max(0, start - block.start) : end - block.start]
        held = held._replace(text=held.text + part)
        if block.end >= end:
            yield held
            return
        if (cut := held.text.rfind("\n") + 1) or (
            len(held.text) > _LONGEST_LINE and (cut := _last_record_end(held.text))
        ):
            yield held._replace(text=held.text[:cut])
        elif len(held.text) > _LONGEST_LINE:
            # The ellipses keep ^ and $ from matching where we cut.
            cut = len(held.text) - _OVERLAP
            yield held._replace(text=held.text + "…")
            held = held._replace(text=f"{held.text[:cut]}…{held.text[cut + 1 :]}")
        held = BlockText(held.start + cut, held.line_at(held.start + cut), held.text[cut:])


def _last_record_end(text: str) -> int:
    """Where the last record ends that is surely a whole one. 0 unless that is near the end."""
    safe = len(text) - LONGEST_RECORD
    last = max((end for _, end in records_in(text) if end <= safe), default=0)
    return last if last > safe // 2 else 0


def _clip(line: str, column: int, offset: int = 0) -> str:
    """Part of a long line, with the offset that it starts at."""
    before = f"…[offset {offset}] " if column else ""
    return before + line[column : column + _SHOWN_LINE] + "…" * (len(line) > column + _SHOWN_LINE)
