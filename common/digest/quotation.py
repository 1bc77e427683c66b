"""Lines of a transcript in their order, with every gap marked, within a number of characters."""

from ctxkeep.common.digest.transcript import Line, Transcript
from ctxkeep.common.text.phrase import Phrase

GAP = Phrase("... [lines {first}-{last} omitted] ...", "... [省略第 {first}-{last} 行] ...")
REPEATS = Phrase(" [occurs {count} times]", " [出现 {count} 次]")
_MOST_COUNTED = 6  # each count reads the whole transcript


class Quotation:
    """Collects lines for as long as `str(quotation)` fits in the room."""

    def __init__(self, transcript: Transcript, room: int, language: str) -> None:
        self._transcript = transcript
        self._language = language
        self._texts: dict[int, str] = {}
        self._counted: set[str] = set()
        self._gap_cost = len(GAP(language, first=transcript.length, last=transcript.length)) + 1
        self._left = room - self._gap_cost

    def __contains__(self, number: int) -> bool:
        return number in self._texts

    def add(self, line: Line, *, repeated: bool) -> bool:
        """Quote the line if it fits. The first copy of a repeated line is given a count."""
        if line.number in self:
            return True
        joins_above = line.number == 1 or line.number - 1 in self
        joins_below = line.number == self._transcript.length or line.number + 1 in self
        cost = len(line.text) + 1 + self._gap_cost * (1 - joins_above - joins_below)
        if cost > self._left:
            return False
        note = self._count(line.text) if repeated else ""
        if cost + len(note) > self._left:
            return False
        self._left -= cost + len(note)
        self._texts[line.number] = line.text + note
        return True

    def __str__(self) -> str:
        rows, previous = [], 0
        for number in sorted(self._texts):
            rows += [*self._gap(previous + 1, number - 1), self._texts[number]]
            previous = number
        return "\n".join([*rows, *self._gap(previous + 1, self._transcript.length)])

    def _count(self, text: str) -> str:
        if text in self._counted or len(self._counted) == _MOST_COUNTED:
            return ""
        self._counted.add(text)
        if (count := self._transcript.count(text)) < 2:
            return ""
        return REPEATS(self._language, count=count if self._transcript.whole else f"{count}+")

    def _gap(self, first: int, last: int) -> list[str]:
        """The marker, or the lines themselves where they are no longer than it."""
        marker = GAP(self._language, first=first, last=last)
        rows, size = [], 0
        for number in range(first, last + 1):
            line = self._transcript.line(number)
            if line is None or (size := size + len(line.text) + 1) > len(marker) + 1:
                return [marker]
            rows.append(line.text)
        return rows
