"""ctx_read: one bounded page of a source, by lines, by offset or by pattern."""

from itertools import takewhile

from apsw import Connection

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.digest.lines.quotation import GAP
from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.json_records import LONGEST_RECORD, records_in
from ctxkeep.common.text.normalise import Span
from ctxkeep.common.wire.index import TO_THE_END, LineRange, Page, Read
from ctxkeep.workers.index.store import lookups
from ctxkeep.workers.index.store.blocks import BlockReader
from ctxkeep.workers.index.store.lookups import SourceRow

PAGE = 8000


def read(db: Connection, request: Read, deadline: Deadline) -> Page:
    """The page at the request's offset. Lines that were named get a page of `whole_chars`."""
    source, reader = lookups.find(db, request.project, request.ref), BlockReader(db)
    offset = request.offset or 0
    if offset > source.chars:
        raise BadInput(f"offset {offset} is past the end: the text has {source.chars} characters")
    spans = _spans(reader, source, request.lines) if request.lines else [(0, source.chars)]
    spans = [(max(start, offset), end) for start, end in spans if end > max(start, offset)]
    if request.grep:
        from ctxkeep.workers.index.search.grep import grep

        return grep(reader, source, request, spans, PAGE, deadline)
    named = request.lines and all(first < 0 or last < TO_THE_END for first, last in request.lines)
    return _page(
        reader, source, spans, max(PAGE, request.whole_chars) if named else PAGE, request.language
    )


def _spans(reader: BlockReader, source: SourceRow, ranges: list[LineRange]) -> list[Span]:
    """The characters of these lines, in order and with no overlap."""
    lines = sorted((max(1, source.lines + 1 + a) if a < 0 else a, b) for a, b in ranges)
    if lines[0][0] > max(1, source.lines):
        raise BadInput(f"line {lines[0][0]} is past the end: the text has {source.lines} lines")
    spans: list[Span] = []
    for first, last in lines:
        start = reader.offset_of(source.text, first)
        end = min(source.chars, reader.offset_of(source.text, min(last, source.lines) + 1))
        if spans and start <= spans[-1][1]:
            start, earlier_end = spans.pop()
            end = max(end, earlier_end)
        spans.append((start, end))
    return spans


def _page(
    reader: BlockReader, source: SourceRow, spans: list[Span], room: int, language: str
) -> Page:
    """As much of the spans as there is room for, with a mark for each gap between them."""
    parts: list[str] = []
    first = last = 0
    following = None
    for start, end in spans:
        line = reader.line_at(source.text, start)
        gap = GAP(language, first=last + 1, last=line - 1) + "\n" if parts else ""
        room = max(0, room - len(gap))
        text = reader.between(source.text, start, min(end, start + room))
        if start + len(text) < end:
            beyond = reader.between(source.text, start + room, start + room + LONGEST_RECORD)
            text = text[: text.rfind("\n") + 1 if parts else _end_of_page(text, beyond)]
            following = start + len(text)
        if text:
            parts += [gap, text]
            first, last, room = first or line, line + text.count("\n", 0, -1), room - len(text)
        if following is not None:
            break
    return Page("".join(parts), first, last, source.lines, following)


def _end_of_page(text: str, beyond: str) -> int:
    """At a line's end. If one line takes much of the page, at the end of a record of JSON in it."""
    line = text.rfind("\n") + 1
    if line > len(text) // 2:
        return line
    ends = (line + end for _, end in records_in(text[line:] + beyond))
    return max(takewhile(lambda end: end <= len(text), ends), default=len(text))
