"""Takes out only what is known to be routine, and shows all the rest in order.

A run of passing tests or of progress leaves its first line and a count. So does a repeated warning.
"""

from collections import Counter, deque
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ctxkeep.common.digest.lines import cues, headings
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.quotation import Quotation, count_note
from ctxkeep.common.digest.lines.reader import WIDEST, Line, LineReader
from ctxkeep.common.digest.runs import problems, routine
from ctxkeep.common.digest.runs.routine import Routine

MOST_LINES = 250_000
_SHORTEST_RUN = 4  # lines; fewer may be prose that only looks routine, and save next to nothing
_FEW_WARNINGS = 20  # so many of one sort are each shown, unless they are the very same
_DEEPEST_TITLES = 12  # lines above a test, blank ones included
_BLANK, _TITLE = "blank", "title"


class Trimmed(NamedTuple):
    """Output without its routine lines."""

    text: str
    hides_places: bool  # of warnings that differ from the one that is shown


@dataclass(eq=False, slots=True)
class _Warning:
    """A warning, with the lines that belong to it."""

    number: int
    text: str
    sort: str  # the same for those that differ only in places, names and numbers
    has_place: bool


Label = Routine | _Warning | str | None  # None is for a line that must be shown


def trim(reader: LineReader, limit: int, language: str) -> Trimmed | None:
    """The output without its routine lines. None if that still has more than `limit` characters."""
    if not reader.whole or reader.length > MOST_LINES:
        return None
    if (labels := _label(reader, limit)) is None:
        return None
    quotation = Quotation(reader, limit, language)
    repeats, hides_places = _repeats(labels, quotation.notes, language)
    kept = _kept(reader, labels, repeats, quotation.notes, language)
    lines = (Line(n, row, LineKind.OTHER) for n, row in reader.whole_rows(limit) if n in kept)
    return Trimmed(str(quotation), hides_places) if quotation.add(lines) else None


def _label(reader: LineReader, limit: int) -> list[Label] | None:
    """A label for each line. None as soon as too much has to be shown."""
    labeller = _Labeller(reader)
    for number, row in reader.whole_rows(limit):
        labeller.add(number, row)
        if labeller.shown > limit + _DEEPEST_TITLES * WIDEST:
            return None
    return labeller.labels


class _Labeller:
    """Labels lines as they come. A title gets its label from the line that follows it."""

    def __init__(self, reader: LineReader) -> None:
        self.labels: list[Label] = []
        self.shown = 0  # characters, at the least
        self._reader = reader
        self._above: deque[str] = deque(maxlen=_DEEPEST_TITLES)
        self._sorts: set[str] = set()
        self._warning_indent = 0
        self._in_hunk = False

    def add(self, number: int, row: str) -> None:
        text = cues.bare(row[: 4 * WIDEST])
        self._in_hunk = row.startswith("@@ -") or (self._in_hunk and row[:1] in " +-\\")
        label = None if self._in_hunk else self._label_of(number, text)
        self.shown += 0 if label else len(row) + 1
        self.labels.append(label)
        self._above.append(text)

    def _label_of(self, number: int, text: str) -> Label:
        if not text.strip():
            return _BLANK
        above = self.labels[-1] if self.labels else None
        if form := routine.form_of(text, above if isinstance(above, Routine) else None):
            if form is Routine.TEST and not isinstance(above, Routine):
                self._take_titles(text)
            return form
        kind = self._reader.kind_of(text[:WIDEST].encode())
        if isinstance(above, _Warning) and self._extends(above, text, kind):
            return above
        return self._warning(number, text) if kind is LineKind.WARNING else None

    def _take_titles(self, below: str) -> None:
        for back, row in enumerate(reversed(self._above), 1):
            if self.labels[-back] is None and routine.is_title(row, below):
                self.labels[-back], below = _TITLE, row
                self.shown -= len(row) + 1
            elif self.labels[-back] is not _BLANK:
                return

    def _warning(self, number: int, text: str) -> _Warning:
        place = problems.FINDING.match(text)
        sort = problems.without_values(text[place.end() :] if place else text)
        warning, self._warning_indent = (
            _Warning(number, text, sort, bool(place)),
            headings.indent(text),
        )
        if sort not in self._sorts:
            self._sorts.add(sort)
            self.shown += len(text)
        if self.labels and self.labels[-1] is None and routine.leads_to_warning(self._above[-1]):
            self.labels[-1] = warning
            self.shown -= len(self._above[-1]) + 1
        return warning

    def _extends(self, warning: _Warning, text: str, kind: LineKind) -> bool:
        """Add the line to a warning that it belongs to. In repeats, only source may differ."""
        warning.has_place |= text.lstrip().startswith("--> ")
        is_source = warning.has_place and bool(headings.EXCERPT.match(text))
        stands_under = headings.indent(text) > self._warning_indent and kind is not LineKind.WARNING
        if not (is_source or stands_under) or len(warning.text) > 10 * WIDEST:
            return False
        warning.text += f"\n{text}"
        warning.sort += "" if is_source else f"\n{problems.without_values(text)}"
        return True


def _repeats(labels: list[Label], notes: dict[int, str], language: str) -> tuple[set[Label], bool]:
    """The warnings that an earlier one stands for, and whether any differs from it."""
    warnings = [label for label in dict.fromkeys(labels) if isinstance(label, _Warning)]
    counts = Counter(warning.sort for warning in warnings)
    groups: dict[str, list[_Warning]] = {}
    for warning in warnings:
        key = warning.sort if counts[warning.sort] > _FEW_WARNINGS else warning.text
        groups.setdefault(key, []).append(warning)
    repeats, differ = set[Label](), False
    for first, *others in groups.values():
        same = all(other.text == first.text for other in others)
        notes[first.number] = count_note(1 + len(others), language, exact=True, same=same)
        repeats.update(others)
        differ |= not same
    return repeats, differ


def _kept(
    reader: LineReader,
    labels: list[Label],
    repeats: set[Label],
    notes: dict[int, str],
    language: str,
) -> set[int]:
    """The numbers of the lines to show. Notes the length of each run that is left out."""
    forms: dict[Label, Routine] = {_TITLE: Routine.TEST, **{form: form for form in Routine}}
    telling = (
        (number, forms.get(label))
        for number, label in enumerate(labels, 1)
        if label is not _BLANK and label not in repeats
    )
    kept: set[int] = set()
    for form, group in groupby(telling, lambda entry: entry[1]):
        numbers = [number for number, _ in group]
        counted = [number for number in numbers if labels[number - 1] is form]
        if form and len(counted) >= _SHORTEST_RUN:
            notes[counted[0]] = count_note(len(counted), language, exact=True)
            last = numbers[-1:] if _must_stay(reader, numbers[-1], labels) else []
            numbers = numbers[: numbers.index(counted[0]) + 1] + last
        kept.update(numbers)
    blanks = (n for n, label in enumerate(labels, 1) if label is _BLANK)
    for number in blanks:  # in order, so that each follows the one before
        if number == 1 or (number - 1 in kept and not notes.get(number - 1)):
            kept.add(number)
    return kept


def _must_stay(reader: LineReader, last: int, labels: list[Label]) -> bool:
    """Whether a run's last line ends the output, or owns the line below it."""
    if last == reader.length:
        return True
    row, below = reader.peek(last) or "", reader.peek(last + 1) or ""
    return labels[last] is None and headings.indent(below) > headings.indent(row)
