"""Shortens a table that is too long to its header, its ends, its odd rows and a sample."""

from ctxkeep.common.digest.lines import cues, templates
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.quotation import Quotation, count_note
from ctxkeep.common.digest.output import LongOutput

_START = 6
_MOST_FIRST = 30
_END = 3
_SAMPLED = 12
_MOST_ODD = 20


def digest(output: LongOutput) -> str:
    """Quote those rows. In a sorted table, the sample tells which lines to read."""
    reader, census, length = output.reader, output.census, output.reader.length
    quotation = Quotation(reader, output.room, output.language, stamps=True)
    odd: list[templates.Template] = census.odd_cells[:_MOST_ODD]
    if len(census.rare) <= _MOST_ODD:
        odd += census.rare
    for row in odd:
        quotation.notes[row.first] = count_note(row.count, output.language, exact=census.complete)
    errors = reader.find(cues.ALARMS, _MOST_ODD).lines
    numbers = [
        *(1, 2, length),
        *[line.number for line in errors if line.kind is LineKind.FAILURE][: _MOST_ODD // 4],
        *(row.first for row in odd),
        *range(1, _START + 1),
        *range(length - _END + 1, length),
        *(length * n // (_SAMPLED + 1) for n in range(1, _SAMPLED + 1)),
    ]
    for number in numbers:
        quotation.add(filter(None, [reader.line(number)]))
    for number in range(_START + 1, min(length, _MOST_FIRST)):
        if not quotation.add(filter(None, [reader.line(number)]), keep=output.room // 4):
            break
    return str(quotation)
