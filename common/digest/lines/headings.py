"""The lines that say where another line belongs: its heading, its name and its place."""

import re
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate, chain

from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.reader import Line, LineReader

FILE = r"(?<![\w./\\@~+-])(?!//)(?P<file>(?:[A-Za-z]:)?[\w./\\@~+-]+\.[A-Za-z]\w{0,9})"
PLACE = re.compile(FILE + r'(?::\[?| ?\(|", line |: ?line )\d')
EXCERPT = re.compile(r"(?:\s*+\d++ ++|\s++)\|| ++(?:\^|= |--> )")  # source that a compiler shows
_UNDER_FILE = re.compile(r"\s++\d++:\d++ ")  # a finding that only its heading gives a file
_BANNER = re.compile(r"([_=─⎯-])\1{2,}+ \S.* \1{3,}+$")
_NAME = re.compile(r"""[\s"'+~-]*+(?i:name|id)["']?\s*+[:=]""")
_ONLY_PLACE = re.compile(FILE + r":\d++: \w++$")  # ends an error's block, and repeats its type
_NEAR = 150  # lines
_BLOCK = 30
_DETAILS = 500  # characters
_STATEMENT = 6  # lines that a failed statement may take
_FARTHEST = 5000
_MOST_SCANNED = 50_000
_FEWEST = 5  # records
_LONGEST_TRACEBACK = 1000
_PLACE_OFFSETS = (1, -1, 2, -2, -3, *range(3, 16))


def indent(text: str) -> int:
    """The width of the white space that starts a line."""
    return len(text) - len(text.lstrip())


def needs_heading(line: Line) -> bool:
    """Whether the line gives a place in a file that only its heading names."""
    return bool(_UNDER_FILE.match(line.text))


def located(reader: LineReader, line: Line) -> list[Line]:
    """A problem with its heading, its place, the statement that failed and its details."""
    above = heading(reader, line)
    if above and above.kind is LineKind.PASSED:
        above = None
    at = None if needs_heading(line) else place(reader, line)
    source = reader.line(at.number + 1) if at and 'File "' in at.text else None
    lines = (
        above,
        *_own_frame(reader, above, line),
        _statement(reader, line),
        line,
        *_details(reader, line, at),
        at,
        source,
    )
    return [found for found in lines if found]


def introduces(line: Line) -> bool:
    """Whether the line says only where something went wrong, and the next one what."""
    return line.text.endswith(":") and bool(PLACE.search(line.text))


def block(reader: LineReader, line: Line) -> list[Line]:
    """The lines from a problem's heading to its place, unless they are many."""
    ends = [found.number for found in located(reader, line)]
    first = min(ends) if line.number - min(ends) <= _BLOCK else line.number
    if needs_heading(line):  # the lines between are other problems
        return []
    return _between(reader, first, max(ends))


def named(reader: LineReader, line: Line) -> list[Line]:
    """A line with all the headings that it stands under, and the names of its records."""
    lines = [line, *names(reader, line)]
    while line.text[:1].isspace() and (above := heading(reader, line, _FARTHEST)):
        lines.append(line := above)
    return lines


def heading(reader: LineReader, line: Line, within: int = _NEAR) -> Line | None:
    """The nearest line above that is less indented, or a banner such as `___ test_total ___`."""
    text = reader.peek(line.number) or ""
    if _BANNER.match(text) or not (indent(text) or text.startswith(("E ", ">"))):
        return None
    if needs_heading(line):
        within = _FARTHEST
    elif text.startswith("E ") and within == _NEAR:  # a library's source can stand in between
        within = _LONGEST_TRACEBACK
    for number in range(line.number - 1, line.number - within, -1):
        if (above := reader.peek(number)) is None:
            break
        if _BANNER.match(above) or (indent(above) < indent(text) and any(map(str.isalnum, above))):
            return reader.line(number)
    return None


def names(reader: LineReader, line: Line) -> list[Line]:
    """The `name:` lines of the records that an indented line is in, from the inside out."""
    found: list[Line] = []
    depth = indent(reader.peek(line.number) or "")
    deepest = depth + 4  # a record's name may be one level in, as under `metadata`
    for number in range(line.number - 1, line.number - _NEAR, -1) if depth else ():
        if (above := reader.peek(number)) is None:
            break
        if indent(above) <= deepest and _NAME.match(above) and (name := reader.line(number)):
            found.append(name)
            deepest = indent(above) - 1
        if above.strip():
            deepest = min(deepest, indent(above) + 8)
        if above[:1].strip() and above[0] in "-{}]":  # the start of the outermost record
            break
    return found


def record_names(reader: LineReader, most: int) -> list[Line]:
    """A line that names each record, of as many levels from the outermost as have at most `most`.

    That is a line that follows a blank one, or else a `name:`, or a line with others under it.
    """
    named, starting, opening = (defaultdict[int, dict[str, int]](dict) for _ in range(3))
    above = ""
    for number, row in reader.rows() if reader.length <= _MOST_SCANNED else ():
        if _NAME.match(row):
            named[indent(row)].setdefault(row, number)
        if row.strip() and not above.strip("- "):
            starting[indent(row)].setdefault(row, number)
        if above.strip() and row.strip() and indent(row) > indent(above):
            opening[indent(above)].setdefault(above, number - 1)
        above = row
    for by_depth in starting, named, opening:
        levels = [rows.values() for _, rows in sorted(by_depth.items())]
        fitting = bisect_right(list(accumulate(map(len, levels))), most)
        if len(numbers := list(chain.from_iterable(levels[:fitting]))) >= _FEWEST:
            return [line for line in map(reader.line, numbers) if line]
    return []


def place(reader: LineReader, line: Line) -> Line | None:
    """The line, or else the nearest of the same block, that names a file and a line of it."""
    if PLACE.search(line.text):
        return line
    for number in range(line.number - 1, line.number - _BLOCK, -1):  # a traceback above it
        above = reader.line(number)
        if not above or above.kind not in (LineKind.FRAME, LineKind.LIBRARY_FRAME, LineKind.DETAIL):
            break
        if above.kind is LineKind.FRAME and 'File "' in above.text:
            return above
    open_ways = {True, False}
    for offset in _PLACE_OFFSETS:
        if (offset > 0) not in open_ways or not (other := reader.line(line.number + offset)):
            continue
        continues = other.text[:2] == line.text[:2] == "E "
        if offset > 0 and _ONLY_PLACE.match(other.text):
            return other
        if other.kind in (LineKind.PASSED, LineKind.PROGRESS, LineKind.WARNING) or (
            other.kind is LineKind.FAILURE and not continues
        ):
            open_ways.remove(offset > 0)
        elif other.kind is not LineKind.LIBRARY_FRAME and PLACE.search(other.text):
            return other
    return None


def _statement(reader: LineReader, line: Line) -> Line | None:
    """The line of source that is marked as having failed, above its explanation."""
    if line.text.startswith("E "):
        for number in range(line.number - 1, line.number - 1 - _STATEMENT, -1):
            if (reader.peek(number) or "").startswith("> "):
                return reader.line(number)
    return None


def _own_frame(reader: LineReader, title: Line | None, line: Line) -> list[Line]:
    """A test's own statement and place, which start the traceback under its title."""
    if not (title and line.text.startswith("E ")):
        return []
    numbers: list[int] = []
    for number in range(title.number + 1, line.number):
        row = reader.peek(number) or ""
        if row.startswith("> ") and not numbers:
            numbers.append(number)
        elif row[:1].strip() and PLACE.match(row):  # in short tracebacks, the statement follows
            numbers += [number] if numbers else [number, number + 1]
            break
    return [found for found in map(reader.line, numbers) if found]


def _details(reader: LineReader, line: Line, at: Line | None) -> list[Line]:
    """The message that a line introduces, or what stands under it down to its place."""
    if introduces(line):
        return _between(reader, line.number + 1, line.number + 1)
    lines = _between(reader, line.number + 1, at.number) if at else []
    stand_under = all(indent(below.text) > indent(line.text) for below in lines)
    return lines if stand_under and sum(len(below.text) for below in lines) <= _DETAILS else []


def _between(reader: LineReader, first: int, last: int) -> list[Line]:
    return [line for line in map(reader.line, range(first, last + 1)) if line]
