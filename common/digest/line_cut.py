"""The digest of output that nothing recognises: its first and last lines."""

from ctxkeep.common.digest.lines import cues
from ctxkeep.common.digest.lines.reader import CUT, shortened
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.plain_cut import EDGE
from ctxkeep.common.text.phrase import Phrase

GAP = Phrase(
    "... [{count} characters omitted, in lines {first}-{last}] ...",
    "... [省略 {count} 个字符，位于第 {first}-{last} 行] ...",
)
HIDDEN = Phrase("[omitted line {number}] ", "[省略的第 {number} 行] ")
_MOST_LINES = 100
_SHORTEST_NOTE = 60
_MARKER = 90  # characters that the marker and the signs of a cut can take


def digest(output: LongOutput) -> str:
    """The start and the end, and then the first failures between them."""
    cut = _cut(output)
    room = output.room - len(cut) - 1
    notes: dict[str, str] = {}
    for line in output.complaints + output.reader.find(cues.ALARMS, _MOST_LINES).lines:
        if room < _SHORTEST_NOTE:
            break
        shown = line.text in notes or line.text.replace(CUT, "") in cut
        is_error = line in output.complaints or cues.is_unmistakable(line.text)
        if not shown and (output.origin.failed or is_error):
            note = HIDDEN(output.language, number=output.reader.before + line.number) + line.text
            notes[line.text] = shortened(note, room)
            room -= len(note) + 1
    return "\n".join([cut.removesuffix("\n"), *notes.values()]) if notes else cut


def _cut(output: LongOutput) -> str:
    edges = output.edges
    edge = min(EDGE, (output.room - _MARKER) // 2)
    head, tail = edges.head[:edge], edges.tail[-edge - 1 :]
    head = head[: head.rfind("\n") + 1] or head
    line_start = tail.find("\n", 0, -1) + 1
    tail = tail[line_start or 1 :]
    before = output.reader.before
    marker = GAP(
        output.language,
        count=edges.total - len(head) - len(tail),
        first=before + head.count("\n") + 1,
        last=before + output.reader.length - tail.count("\n", 0, -1) - bool(line_start),
    )
    head = head if head.endswith("\n") else f"{head}{CUT}\n"
    return f"{head}{marker}\n{'' if line_start else CUT}{tail}"
