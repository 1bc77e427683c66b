"""Lines of some output in their order, with every gap marked, within a number of characters."""

from bisect import bisect_left, insort
from collections.abc import Iterable

from ctxkeep.common.digest.lines.reader import Line, LineReader
from ctxkeep.common.text.phrase import Phrase

GAP = Phrase("... [lines {first}-{last} omitted] ...", "... [省略第 {first}-{last} 行] ...")
INNER_GAP = Phrase(
    "... [{count} lines of text omitted, in lines {first}-{last}] ...",
    "... [省略 {count} 行文本，位于第 {first}-{last} 行] ...",
)
REPEATS = Phrase(" [occurs {count} times]", " [出现 {count} 次]")
ALIKE = Phrase(" [{count} lines like this]", " [同类共 {count} 行]")
NEW = Phrase(" [new]", " [新增]")


def count_note(count: int, language: str, *, exact: bool, same: bool = False) -> str:
    """What follows a line that stands for `count` lines, which are the same or alike."""
    phrase = REPEATS if same else ALIKE
    return phrase(language, count=count if exact else f"{count}+") if count > 1 else ""


class Quotation:
    """Collects lines for as long as `str(quotation)` fits in the room."""

    def __init__(
        self, reader: LineReader, room: int, language: str, *, stamps: bool = False
    ) -> None:
        self._reader = reader
        self._language = language
        self._stamps = stamps
        self._texts: dict[int, str] = {}
        self._numbers = [0, reader.length + 1]  # those quoted, between two that do not exist
        self.notes: dict[int, str] = {}  # what to put after a line, should it be quoted
        self.left = room + 1 - self._gap_cost(*self._numbers)

    def __contains__(self, number: int) -> bool:
        return number in self._texts

    def add(self, lines: Iterable[Line], keep: int = 0) -> bool:
        """Quote all of the lines if that leaves `keep` characters free, or else none."""
        added, left = [], self.left
        for line in lines:
            if line.number in self:
                continue
            index = bisect_left(self._numbers, line.number)
            above, below = self._numbers[index - 1 : index + 1]
            text = self._texts[line.number] = self._text(line) + self.notes.get(line.number, "")
            left -= self._gap_cost(above, line.number) + self._gap_cost(line.number, below)
            left += self._gap_cost(above, below) - len(text) - 1
            insort(self._numbers, line.number)
            added.append(line.number)
        if left >= min(keep, self.left):
            self.left = left
            return True
        for number in added:
            del self._texts[number]
            self._numbers.remove(number)
        return False

    def __str__(self) -> str:
        rows: list[str] = []
        for above, below in zip(self._numbers, self._numbers[1:], strict=False):
            rows += self._gap(above, below)
            rows += [self._texts[below]] if below in self else []
        return "\n".join(rows)

    def _text(self, line: Line) -> str:
        return line.stamp + line.text if self._stamps else line.text

    def _gap_cost(self, above: int, below: int) -> int:
        return sum(len(row) + 1 for row in self._gap(above, below))

    def _gap(self, above: int, below: int) -> list[str]:
        """The marker for the lines between two, or those lines if they are no longer than it."""
        if below == above + 1:
            return []
        marker = self._marker(above + 1, below - 1)
        if below - above > len(marker):
            return [marker]
        rows, size = [], 0
        for number in range(above + 1, below):
            line = self._reader.line(number)
            if line is None or (size := size + len(self._text(line)) + 1) > len(marker) + 1:
                return [marker]
            rows.append(self._text(line))
        return rows

    def _marker(self, first: int, last: int) -> str:
        before, homes = self._reader.before, self._reader.homes
        if not homes:
            return GAP(self._language, first=before + first, last=before + last)
        count, first, last = last - first + 1, before + homes[first - 1], before + homes[last - 1]
        return INNER_GAP(self._language, count=count, first=first, last=last)
