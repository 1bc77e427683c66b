"""Finds the runs of lines in a new result that the request already shows."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ctxkeep.conversation.decisions import Repeat
from ctxkeep.conversation.items import Piece

LEAST_HIDDEN = 160  # characters; a reference takes about 80
SHORTEST_CLUE = 8  # a shorter line starts no search
MOST_PLACES = 12  # that are tried for each line
LONGEST_TEXT = 500_000
# As a file reader numbers a line, or as grep marks a line of context.
_GUTTER = re.compile(r" {0,8}(\d{1,9})(?:[→\t:|-]|$)|[^\s:]{1,200}?-(\d{1,9})-")
_Places = dict[str, deque[tuple[Piece, int]]]  # of each line: its sources, and where in each


class NumberedLine(NamedTuple):
    whole: str
    number: int | None
    text: str  # without the number


class _Run(NamedTuple):
    start: int
    stop: int
    source: Piece
    shift: int  # from a line's place here to its place in the source


class Lines:
    """A text's lines, but for the `hidden` ones, which are references themselves."""

    def __init__(self, text: str, hidden: Iterable[Repeat] = ()) -> None:
        self.rows: list[NumberedLine | None] = [*numbered_lines(text)]
        for repeat in hidden:
            self.rows[repeat.start : repeat.stop] = [None] * (repeat.stop - repeat.start)
        self.places: dict[str, list[int]] = {}  # of each line that can start a search
        for index, line in enumerate(self.rows):
            if line and len(line.text.strip()) >= SHORTEST_CLUE:
                self.places.setdefault(line.text, []).append(index)


def find_repeats(text: str, sources: Mapping[Piece, Lines]) -> tuple[Repeat, ...]:
    """The lines of `text` that references to these sources can replace.

    A run's first telling line stays, to show where the run is in the source. So does the text's
    last line, which often says how a command ended.
    """
    lines, repeats, floor, index = numbered_lines(text), [], 0, 0
    places, last = _places({line.text for line in lines}, sources), text.rstrip().count("\n")
    while index < len(lines):
        runs = [
            _Run(*_longest_run(lines, index, floor, sources[source], place), source, place - index)
            for source, place in places.get(lines[index].text, ())
        ]
        index += 1
        if runs:
            start, stop, source, shift = max(reversed(runs), key=lambda run: run.stop - run.start)
            while start < stop and len(lines[start].text.strip()) < SHORTEST_CLUE:
                start += 1
            hidden = Repeat(start + 1, min(stop, last), *source, start + 1 + shift)
            if sum(len(x.whole) + 1 for x in lines[hidden.start : hidden.stop]) >= LEAST_HIDDEN:
                repeats.append(hidden)
                floor = hidden.stop
            index = max(index, stop)
    return tuple(repeats)


def _places(wanted: set[str], sources: Mapping[Piece, Lines]) -> _Places:
    """The last places at which the sources have each of these lines."""
    places: _Places = defaultdict(lambda: deque(maxlen=MOST_PLACES))
    for source, theirs in sources.items():
        for line in theirs.places.keys() & wanted:
            places[line] += ((source, place) for place in theirs.places[line][-MOST_PLACES:])
    return places


def _longest_run(
    lines: list[NumberedLine], index: int, floor: int, source: Lines, place: int
) -> tuple[int, int]:
    """The longest run around `index`, from `floor` on, that the source has around `place`."""
    theirs, shift = source.rows, place - index

    def matches(at: int, neighbour: int) -> bool:
        if not floor <= at < len(lines) or not 0 <= at + shift < len(theirs):
            return False
        line, other, number = lines[at], theirs[at + shift], lines[neighbour].number
        if other is None or line.text != other.text:
            return False
        # A line's number may differ from the source's only where its neighbours imply it.
        implied = None if number is None else number + at - neighbour
        return line.whole == other.whole or line.number == implied

    start = stop = index
    while matches(stop, max(index, stop - 1)):
        stop += 1
    while stop > index and matches(start - 1, start):
        start -= 1
    return start, stop


def numbered_lines(text: str) -> list[NumberedLine]:
    """The text's lines. A number at a line's start is a line number if a neighbour continues it."""
    if len(text) > LONGEST_TEXT:
        return []
    rows = text.split("\n")
    gutters = list(map(_GUTTER.match, rows))
    numbers = [None, *(gutter and int(gutter[1] or gutter[2]) for gutter in gutters), None]
    lines = []
    for index, (row, gutter) in enumerate(zip(rows, gutters, strict=True)):
        before, number, after = numbers[index : index + 3]
        if gutter and number is not None and (before == number - 1 or after == number + 1):
            lines.append(NumberedLine(row, number, row[gutter.end() :]))
        else:
            lines.append(NumberedLine(row, None, row))
    return lines
