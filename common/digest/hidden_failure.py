"""The digest of output whose plain cut hides a failure: the cut, and then those lines."""

from itertools import islice

from ctxkeep.common.digest import cues
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.transcript import CUT
from ctxkeep.common.text.phrase import Phrase

HIDDEN = Phrase("[omitted line {number}] ", "[省略的第 {number} 行] ")
_MOST_LINES = 100
_SHORTEST_NOTE = 60


def digest(output: LongOutput) -> str | None:
    """Quote the first failures that the cut hides. After a success, only unmistakable ones."""
    transcript, room, cut = output.transcript, output.spare, output.edges.cut(output.language)
    lines = (
        line
        for line in transcript.find(cues.ALARMS)
        if output.origin.failed or cues.is_unmistakable(line.text)
    )
    notes: dict[str, str] = {}
    for line in sorted(islice(lines, _MOST_LINES)):
        if room < _SHORTEST_NOTE:
            break
        shown = line.text in notes or line.text.replace(CUT, "") in cut
        if line.kind in cues.ALARMS and not shown:
            note = HIDDEN(output.language, number=line.number) + line.text
            notes[line.text] = note if len(note) <= room else note[: room - len(CUT)] + CUT
            room -= len(note) + 1
    return output.after_cut("\n".join(notes.values())) if notes else None
