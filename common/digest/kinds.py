"""Shortens long output to what the model needs to see first."""

from collections.abc import Iterable, Iterator
from itertools import islice

from ctxkeep.common.digest import cues
from ctxkeep.common.digest.failure import quote_failure
from ctxkeep.common.digest.json_document import json_shape
from ctxkeep.common.digest.transcript import CUT, Transcript
from ctxkeep.common.text.phrase import Phrase

EDGE = 2000
OMITTED = Phrase(
    "... [{count} characters of output omitted] ...", "... [省略 {count} 个字符的输出] ..."
)
SHAPE = Phrase("[JSON shape] ", "[JSON 结构] ")
BURIED = Phrase("[omitted line {number}] ", "[省略的第 {number} 行] ")
_FEWEST_LINES = 8  # in fewer, lines are too long to be the unit of choice
_MOST_BURIED = 100
_SHORTEST_NOTE = 60


class _Edges:
    """The plain cut of the pieces that have passed through `watch`."""

    def __init__(self) -> None:
        self.head, self.tail, self.total = "", "", 0

    def watch(self, pieces: Iterable[str]) -> Iterator[str]:
        for piece in pieces:
            self.head += piece[: 2 * EDGE - len(self.head)]
            self.tail = (self.tail + piece[-EDGE:])[-EDGE:]
            self.total += len(piece)
            yield piece

    def cut(self, language: str) -> str:
        if self.total <= 2 * EDGE:
            return self.head
        return f"{self.head[:EDGE]}\n{OMITTED(language, count=self.total - 2 * EDGE)}\n{self.tail}"


def digest(pieces: Iterable[str], *, failed: bool, smart: bool, room: int, language: str) -> str:
    """At most `room` (4,100 or more) characters of the cleaned text that `pieces` make up."""
    edges = _Edges()
    if not smart:
        for _ in edges.watch(pieces):
            pass
        return edges.cut(language)

    transcript = Transcript(edges.watch(pieces))
    cut = edges.cut(language)
    if edges.total <= 2 * EDGE:
        return cut
    new_line = "" if cut.endswith("\n") else "\n"
    spare = room - len(cut) - len(new_line)
    if transcript.whole and edges.head.lstrip().startswith(("{", "[")):
        document = b"".join(block.data for block in transcript.blocks)
        if shape := json_shape(document, spare - len(SHAPE(language))):
            return cut + new_line + SHAPE(language) + shape
    by_line = failed and transcript.length >= _FEWEST_LINES
    if by_line and (evidence := quote_failure(transcript, room, language)):
        return evidence
    buried = _buried(transcript, cut, failed=failed, room=spare, language=language)
    return cut + new_line + buried if buried else cut


def _buried(transcript: Transcript, cut: str, *, failed: bool, room: int, language: str) -> str:
    """The first failures that the cut hides. After a zero exit, only unmistakable ones."""
    lines = transcript.alarms() if failed else transcript.find(cues.UNMISTAKABLE)
    notes: dict[str, str] = {}
    for line in sorted(islice(lines, _MOST_BURIED)):
        if room < _SHORTEST_NOTE:
            break
        shown = line.text in notes or line.text.replace(CUT, "") in cut
        if line.kind in cues.ALARMS and not shown:
            note = BURIED(language, number=line.number) + line.text
            notes[line.text] = note if len(note) <= room else note[: room - len(CUT)] + CUT
            room -= len(note) + 1
    return "\n".join(notes.values())
