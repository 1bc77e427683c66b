"""Writes a result without what the request shows already: repeated lines, and repeated paths.

The wording is part of the store's format: a recorded decision must go on giving the same bytes.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from ctxkeep.common.commands.files import same_file
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.conversation.decisions import Abridgement, Repeat
from ctxkeep.conversation.items import Item, Piece
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.policy.repeats import NumberedLine, numbered_lines

REFERENCE = Phrase("[… {here} as {there} {source}]", "[… {here}同{source}{there}]")
SAME_PLACE = Phrase("[… {here} as {source}]", "[… {here}同{source}相同各行]")
GONE = Phrase("[… gone: {there} {source}]", "[… {source}{there}已不存在]")
LINES = Phrase("lines {range}", "第 {range} 行")
LINE = Phrase("line {range}", "第 {range} 行")
OUTPUT = Phrase("output {lines}", "输出的{lines}")
THERE = Phrase("there", "该处")
RESULT = Phrase("in {call}", "{call} 的")
ARGUMENTS = Phrase("in the input of {call}", "{call} 参数文本的")
OWN_ARGUMENTS = Phrase("in this call's input", "本次调用参数文本的")
PREVIOUS = Phrase("the previous `{name}`", "上一次 `{name}`")
EARLIER = Phrase("`{name}`, {count} such calls back", "往上第 {count} 次 `{name}`")
BY_NUMBER = Phrase("[… {count} lines as in #{number} above]", "[… {count} 行同上文 #{number}]")
SAME_PATH = "…"
_Mark = tuple[
    int, int, str
]  # the start and the stop of the lines whose place it takes, and its text
_MOST_GONE = 5  # marks between two references
_SEARCH_LINE = re.compile(r"([^\s:]{1,300}?\.\w+)([:-])(\d{1,9})\2")


def abridged(
    item: Item, how: Abridgement, log: Log, language: str, call_name: Callable[[int], str]
) -> str:
    """The item's result. A reference follows a line that its source has too, at that place.

    `call_name` names a call by its identity.
    """
    marks = _Marks(item, log, language, call_name).of(how.repeats) if how.repeats else ()
    lines, shown, done = item.text.split("\n"), [], 0
    for start, stop, mark in marks:
        shown += [*lines[done:start], mark]
        done = stop
    shown += lines[done:]
    return "\n".join(with_paths_once(shown) if how.paths_once else shown)


class _Text:
    """The lines of a result, or of a call's arguments."""

    def __init__(self, text: str) -> None:
        self.lines = numbered_lines(text)
        numbers = [line.number for line in self.lines if line.number is not None]
        self._has_numbers = bool(numbers)
        self._numbers_tell = all(one < other for one, other in pairwise(numbers))

    def range(self, start: int, stop: int, language: str) -> str:
        """These lines by the numbers that they show, unless those could mean others too."""
        first, last = self.lines[start].number, self.lines[stop - 1].number
        if self._numbers_tell and first is not None and last is not None:
            return _lines(first, last, language)
        places = _lines(start + 1, stop, language)
        return OUTPUT(language, lines=places) if self._has_numbers else places

    def has_no_gap(self, first: int, last: int) -> bool:
        """Whether the numbers of these two lines show that all between them are here."""
        one, other = self.lines[first].number, self.lines[last].number
        return one is not None and other == one + last - first


def _lines(first: int, last: int, language: str) -> str:
    return (
        LINE(language, range=first) if first == last else LINES(language, range=f"{first}-{last}")
    )


class _Marks:
    """Writes one result's references, and says which of their sources' lines are gone."""

    def __init__(
        self, item: Item, log: Log, language: str, call_name: Callable[[int], str]
    ) -> None:
        self._item, self._log, self._language, self._call_name = item, log, language, call_name
        self._own = _Text(item.text)
        self._sources: dict[Piece, _Text] = {}
        self._named: Piece | None = None  # the source that the last mark spoke of

    def of(self, repeats: Sequence[Repeat]) -> Iterator[_Mark]:
        """The marks, in order.

        A line counts as gone only where this result would have it: the call is the source's once
        more, or its line numbers run on. Any other call may just have asked for less.
        """
        for before, repeat, after in zip(
            [None, *repeats], repeats, [*repeats[1:], None], strict=False
        ):
            start, stop, place = repeat.start, repeat.stop, repeat.place
            if place is None:  # it was decided by a release that wrote it so
                number = self._log[repeat.source].number
                yield start, stop, BY_NUMBER(self._language, count=stop - start, number=number)
                continue
            end, is_rerun = place + stop - start, self._is_rerun(repeat)
            if before is None and is_rerun:
                yield from self._gone(repeat, range(place - 1), range(start - 1))
            yield start, stop, self._reference(repeat, place, end)
            if after is None and is_rerun:
                theirs = range(end, len(self._source(repeat).lines))
                yield from self._gone(repeat, theirs, range(stop, len(self._own.lines)))
            elif (
                after
                and (after.source, after.part) == (repeat.source, repeat.part)
                and (is_rerun or self._own.has_no_gap(stop - 1, after.start))
            ):
                theirs = range(end, (after.place or 0) - 1)
                yield from self._gone(repeat, theirs, range(stop, after.start - 1))

    def _reference(self, repeat: Repeat, place: int, end: int) -> str:
        here = self._own.range(repeat.start, repeat.stop, self._language)
        there = self._source(repeat).range(place, end, self._language)
        phrase = SAME_PLACE if here == there else REFERENCE
        return phrase(self._language, here=here, there=there, source=self._name(repeat))

    def _gone(self, repeat: Repeat, theirs: range, ours: range) -> Iterator[_Mark]:
        """A mark for each run of the source's lines that is missing here, if ours are fewer."""
        source = self._source(repeat)
        runs = (
            _missing(source.lines, theirs, self._own.lines, ours) if len(theirs) > len(ours) else []
        )
        for start, stop in runs:
            at = min(ours.start + start - theirs.start, max(ours.start, ours.stop))
            there = source.range(start, stop, self._language)
            yield at, at, GONE(self._language, there=there, source=self._name(repeat))

    def _source(self, repeat: Repeat) -> _Text:
        if (key := (repeat.source, repeat.part)) not in self._sources:
            self._sources[key] = _Text(self._log[repeat.source].readable(repeat.part))
        return self._sources[key]

    def _is_rerun(self, repeat: Repeat) -> bool:
        """Whether the source is the result of the very same call, and so had the same extent."""
        source, item = self._log[repeat.source], self._item
        return repeat.part == "result" and (source.tool, source.arguments) == (
            item.tool,
            item.arguments,
        )

    def _name(self, repeat: Repeat) -> str:
        """The source in words. Calls that would get the same name are counted."""
        language, log = self._language, self._log
        named, self._named = self._named, (repeat.source, repeat.part)
        if named == self._named:
            return THERE(language)
        if repeat.source == self._item.identity:
            return OWN_ARGUMENTS(language)
        name, tool = self._call_name(repeat.source), log[repeat.source].tool
        since = log.items[log.position[repeat.source] : log.position[self._item.identity]]
        calls = (item for item in since if item.kind == "tool" and item.tool == tool)
        count = sum(self._call_name(call.identity) == name for call in calls)
        call = (PREVIOUS if count == 1 else EARLIER)(language, name=name, count=count)
        return (RESULT if repeat.part == "result" else ARGUMENTS)(language, call=call)


def _missing(
    source: list[NumberedLine], theirs: range, own: list[NumberedLine], ours: range
) -> list[tuple[int, int]]:
    """The runs of the source's lines that these lines of ours lack."""
    left = Counter(own[place].text for place in ours)
    runs: list[tuple[int, int]] = []
    for place in theirs:
        left[source[place].text] -= 1
        if left[source[place].text] < 0:
            start = runs.pop()[0] if runs and runs[-1][1] == place else place
            runs.append((start, place + 1))
    return runs[:_MOST_GONE]


def with_paths_once(lines: list[str]) -> list[str]:
    """A search's lines, with a mark for the path where context continues the line before.

    Every hit stays as it is.
    """
    shown: list[str] = []
    last = None
    for line in lines:
        found = _SEARCH_LINE.match(line)
        continues = last and found and int(found[3]) == int(last[3]) + 1
        if found and last and continues and found[2] == "-" and same_file(found[1], last[1]):
            line = SAME_PATH + line[found.end(1) :]
        shown.append(line)
        last = found
    return shown
