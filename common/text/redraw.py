"""Tells a line that is drawn again, such as a progress bar, from different texts on one line.

A state is the text between two carriage returns. A terminal shows only the last one, but the others
may be the rows of a table, or an error that something else then wrote over.
"""

import re
import string
from collections.abc import Callable
from functools import lru_cache
from itertools import filterfalse, groupby
from typing import NamedTuple

_MOST_HELD = 1 << 20
_ENDS = 2  # states at each end of a run, which may have a part in what is beside it
_NUMBER = re.compile(r"[0-9](?<![A-Za-z_0-9].)[0-9]*+(?:,[0-9]{3}\b)*+")  # not the 1 of `file1`
_DIGITS_IN_NAME = re.compile(r"[0-9](?<=[A-Za-z_].)[0-9]*+")
_PADDED_DIGITS = f" {string.digits}".encode()
_LETTERS_AND_DIGITS = bytes.maketrans(
    f"_{string.ascii_letters}{string.digits}".encode(), b"a" * 53 + b"0" * 10
)
# These three are for text in which each number is 0. Each choice starts with a plain character and
# only then looks back, which lets a search skip all other characters.
_GAUGE = re.compile(r"0 ?%|0(?<![\w/.]0)(?:\.0)?(?: ?/ ?| of )0(?![/.]0/|/)|/s\b|█|━|==>")
_UNIT = re.compile(
    r"[0?Ee](?i:(?<=[0?]) ?(?:[kmgt]i?b?|b|bytes|it|ms|us|sec|min|(?:[dhms][0-9]*+)++)(?:/[a-z]+)?"
    r"|ta(?<=\beta))\b"
)
_DELIMITER = re.compile(r"[\t,;|](?:(?<=\t)|(?<=\S.)[\w\"])")
_WORD = re.compile(r"[^\W\d_]\w*")
_MAY_BE_GAUGE = re.compile(r"[%/█━>]| of ")
_PLAIN_START = re.compile(r"[^\w?]*+(?!(?i:eta)\b)([^\W\d_]++)\b")
_PATH = re.compile(r"[A-Za-z][./\\]\w|/\w")
_CI_MARKER = re.compile(r"\w+:\w+:\S+", re.ASCII)  # such as `section_start:1700000000:build`
_BACKSPACES = re.compile(r"(\x08(?: \x08)?+(?:\x08(?: \x08)?+)*+)")  # each may blank what it passes


class _Shape(NamedTuple):
    """What stays the same in a state while its numbers move."""

    words: list[str]  # without units, or the names of files after a gauge
    gauge: bool  # it has a percentage, a count out of a total, a rate or a bar
    record: bool  # it has fields, as a row of a table does


def _shape(state: str) -> _Shape:
    zeroed = _NUMBER.sub("0", state)
    return _measure_short(zeroed) if len(zeroed) < 1000 else _measure(zeroed)


def _measure(zeroed: str) -> _Shape:
    gauge = _GAUGE.search(zeroed)
    cut = gauge.start() if gauge else len(zeroed)
    label, rest = _UNIT.sub("0 ", zeroed[:cut]), _UNIT.sub("0 ", zeroed[cut:]).split()
    words = _WORD.findall(" ".join([label, *filterfalse(_PATH.search, rest)]))
    only_numbers = not words and not gauge and zeroed.count("0") > 1
    return _Shape(words, bool(gauge), only_numbers or bool(_DELIMITER.search(zeroed)))


_measure_short = lru_cache(1024)(_measure)


def _first_word(state: str) -> str | None:
    """The first of the shape's words, if it is quick to see that, and that there is no gauge."""
    word = None if _MAY_BE_GAUGE.search(state) else _PLAIN_START.match(state)
    return word[1] if word else None


def without_ticks(states: list[str], visible: Callable[[str], str]) -> list[str]:
    """The states, less the middle of each run in which only a gauge's numbers move.

    `RedrawnLine` would drop those too, but one at a time. `visible` strips a state's escapes.
    """
    if len(states) <= 4 * _ENDS:
        return states
    kept: list[str] = []
    start = 0
    skeletons = "\r".join(states).encode(errors="replace").translate(None, _PADDED_DIGITS)
    for skeleton, alike in groupby(skeletons.split(b"\r")):
        run = states[start : (start := start + len(list(alike)))]
        if len(run) > 2 * _ENDS and b"\b" not in skeleton:
            shape = _shape(visible(run[0]))
            if shape.gauge and not shape.record and _names_agree(run):
                del run[_ENDS:-_ENDS]
        kept += run
    return kept


def _names_agree(states: list[str]) -> bool:
    """Whether the digits in names, such as `file1`, are the same in all of these states."""
    text = "\r".join(states)
    if b"a0" not in text.encode(errors="replace").translate(_LETTERS_AND_DIGITS):
        return True
    return _DIGITS_IN_NAME.findall(text) == _DIGITS_IN_NAME.findall(states[0]) * len(states)


class RedrawnLine:
    """Takes the states of one line in order, and gives back those that no later one replaces.

    Alike states with nothing else to show that they are progress (`row 1`, `row 2`) are in doubt.
    They go if a line feed or a great many more follow, and stay if the output ends first, as a file
    with carriage returns for line ends does.
    """

    def __init__(self) -> None:
        self._last = ""
        self._shape: _Shape | None = None  # of the last state, if it has been needed
        self._word: str | None = None  # its `_first_word`, once a state has been held
        self._animated = False  # the program has shown that it redraws this line
        self._erased = False  # it has erased the last state
        self._held: list[tuple[str, bool]] = []  # earlier states, and whether each is in doubt
        self._held_chars = 0

    def erase(self) -> None:
        """Note that the program erased the line."""
        self._erased = self._animated = True

    def add(self, state: str) -> str:
        """Take the next state. Returns, as lines, the earlier states that are now sure to stay."""
        if not state or state.isspace():
            if state or not self._last:
                self.erase()
            return ""
        last, new, word = self._last, None, self._word and _first_word(state)
        if not last or (self._erased and ":" in last and _CI_MARKER.fullmatch(last)):
            pass
        elif word and word != self._word:  # another text again, as most rows of a file are
            self._hold(last, doubtful=False)
        elif not self._is_replaced(old := self._shape or _shape(last), new := _shape(state)):
            self._hold(last, doubtful=new.words == old.words and (new.gauge or not new.record))
            word = _first_word(state)
        self._last, self._shape, self._word, self._erased = state, new, word, False
        if self._held_chars > _MOST_HELD:
            self._animated = True
        elif not self._held or self._held[0][1]:
            return ""
        return self._release(doubtful_too=False)

    def end(self, *, line_feed: bool) -> str:
        """The states that are left, with no line feed after the last."""
        return self._release(doubtful_too=not line_feed) + self._last

    def _hold(self, state: str, *, doubtful: bool) -> None:
        self._held.append((state, doubtful))
        self._held_chars += len(state)

    def _is_replaced(self, old: _Shape, new: _Shape) -> bool:
        if self._erased and (
            old.gauge or not old.words or (old.words[:1] == new.words[:1] and ":" not in self._last)
        ):
            return True
        if old.gauge and new.gauge and (self._animated or not old.record):
            return new.words[: len(old.words)] == old.words
        return self._animated and new.words == old.words

    def _release(self, *, doubtful_too: bool) -> str:
        held, self._held, self._held_chars = self._held, [], 0
        return "".join([f"{state}\n" for state, doubtful in held if doubtful_too or not doubtful])


def apply_backspaces(text: str) -> list[str]:
    """Apply the backspaces that redraw a counter, a spinner or a letter in bold.

    Those that go back over other words stay, unless they reach the line's start, where they begin a
    new state. Returns the states.
    """
    first, *rest = _BACKSPACES.split(text)
    states, kept = [], list(first)
    for backspaces, new in zip(rest[::2], rest[1::2], strict=True):
        steps = len(backspaces) - 2 * backspaces.count(" ")
        old = "".join(kept[-steps:])
        if "\b" not in old and _is_redrawn(old, new[:steps]):
            if new:
                del kept[-steps:]
        elif steps >= len(kept):
            states.append(old)
            kept.clear()
        else:
            kept += backspaces
        kept += new
    return [*states, "".join(kept)]


def _is_redrawn(old: str, new: str) -> bool:
    """Whether the new text loses no word of the old."""
    return not (words := _words(old)) or words == _words(new)


@lru_cache(2)  # what was new is old at the next step
def _words(text: str) -> list[str]:
    return _shape(text).words if _WORD.search(text) else []
