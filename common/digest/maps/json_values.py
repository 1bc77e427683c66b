"""Reads output as one JSON document or as JSON lines, and tells in which lines a value stands."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ctxkeep.common.digest.lines.reader import LineReader

JsonPath = tuple[str | int, ...]

_LARGEST = 8 << 20  # bytes; parsed, they take about ten times as much
_MOST_VALUES = 300_000
_DEEPEST = 40
_MOST_STRAY = 0.2  # the share of JSON lines that may be other text
_BETWEEN = re.compile(r"[\s,:]*+")


class Number(str):
    """A number as it was written, which a float might not keep."""


_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


class Document(NamedTuple):
    """Output that is JSON. The value of JSON lines is the list of the lines, not yet parsed."""

    value: Any
    text: str
    is_lines: bool
    start: int = 0  # where the value starts and ends in the text
    end: int = 0

    def parsed(self) -> Any:
        """The value. JSON lines give an item for each line, which is text if it is not JSON."""
        return [_record(row) for row in self.value] if self.is_lines else self.value


def parse(reader: LineReader, head: str) -> Document | None:
    """The output as JSON, which may have a few lines of other text before and after it."""
    opening = re.search(r"^[ \t]*+(?:\{\s*+\"|\[\s*+[\[{\"\d-])", head[:1000], re.M)
    if not opening or not reader.whole or reader.size > _LARGEST:
        return None
    text = reader.text()
    if text.count(",") > _MOST_VALUES or text.count("\n") > 2 * _MOST_VALUES:
        return None
    start = opening.start() + len(opening[0]) - len(opening[0].lstrip())
    try:
        value, end = _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    if len(text) - end <= 1000 and end - start > 0.7 * len(text):
        return Document(value, text, False, start, end)
    rows = text.removesuffix("\n").split("\n")
    if sum(not row.startswith("{") for row in rows) > _MOST_STRAY * len(rows):
        return None
    return Document(rows, text, True)


def _record(row: str) -> Any:
    try:
        return _DECODER.decode(row) if row.startswith("{") else row + "\n"
    except (ValueError, RecursionError):
        return row + "\n"


def strings(value: Any, path: JsonPath = ()) -> Iterator[tuple[JsonPath, str]]:
    """Each string inside an object or an array, with its path, in order."""
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if type(member) is str:  # and not a Number
            yield (*path, key), member
        elif isinstance(member, (dict, list)) and len(path) + 1 < _DEEPEST:
            yield from strings(member, (*path, key))


def written(value: Any) -> str:
    """A scalar as JSON."""
    if isinstance(value, Number):
        return str(value)
    return _ENCODER.encode(value).encode(errors="backslashreplace").decode()


class Place(NamedTuple):
    """Where a value is."""

    first: int  # line
    last: int
    offset: int = 0


def locate(document: Document, paths: list[JsonPath]) -> dict[JsonPath, Place]:
    """The place of the value at each path."""
    if document.is_lines:
        whole = Place(1, len(document.value))
        return {p: Place(int(p[0]) + 1, int(p[0]) + 1) if p else whole for p in paths}
    text = document.text
    spans: dict[JsonPath, tuple[int, int]] = {(): (document.start, document.end)}
    _find_spans(text, document.start, (), paths, spans)
    lines, number, counted = {}, 1, 0
    for position in sorted({position for span in spans.values() for position in span}):
        number, counted = number + text.count("\n", counted, position), position
        lines[position] = number
    return {path: Place(lines[start], lines[end], start) for path, (start, end) in spans.items()}


def _find_spans(
    text: str,
    start: int,
    here: JsonPath,
    paths: list[JsonPath],
    spans: dict[JsonPath, tuple[int, int]],
) -> None:
    """Step through the members of the value at `start`, and into those that hold a path."""
    wanted: defaultdict[str | int, list[JsonPath]] = defaultdict(list)
    for path in paths:
        if len(path) > len(here):
            wanted[path[len(here)]].append(path)
    if not wanted or text[start] not in "[{":
        return
    position, index, last = _skip(text, start + 1), 0, max(wanted)
    while text[position] not in "]}":
        key: str | int = index
        if text[start] == "{":
            key, position = _DECODER.raw_decode(text, position)
            position = _skip(text, position)
        end = _DECODER.raw_decode(text, position)[1]
        if key in wanted:
            spans[(*here, key)] = (position, end)
            _find_spans(text, position, (*here, key), wanted[key], spans)
            if isinstance(key, int) and key == last:
                return
        position, index = _skip(text, end), index + 1


def _skip(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    return match.end() if match else position
