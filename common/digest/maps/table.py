"""Shortens a table that is too long to its header, its ends, its odd rows and a sample."""

import re

from ctxkeep.common.digest.lines import cues, templates
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.quotation import Quotation, count_note
from ctxkeep.common.digest.lines.reader import shortened
from ctxkeep.common.digest.maps.overview import MOST_NAMED, WIDEST, Overview
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.text.phrase import Phrase

WHAT = Phrase("the start of each of {count} rows", "{count} 行中每一行的开头")
_NAMES_OF_COLUMNS = re.compile(r"(?=.*\w[\s,;|]+\w.*[\s,;|]\w)\D*+")
_START = 6
_MOST_FIRST = 30
_END = 3
_SAMPLED = 12
_MOST_ODD = 20
_GAP = 36  # characters of a marker


def digest(output: LongOutput) -> str:
    """Quote those rows. In a sorted table, the sample tells which lines to read."""
    reader, census, length = output.reader, output.census, output.reader.length
    if length <= MOST_NAMED:
        return _every_row(output)
    listed = [number for template in census.exceptions for number in template.lines]
    listing = sum(len(line.text) + _GAP for line in map(reader.line, listed) if line)
    room = min(output.room + listing, output.limit)
    quotation = Quotation(reader, room, output.language, stamps=True)
    odd: list[templates.Template] = census.odd_cells[:_MOST_ODD]
    if len(census.rare) <= _MOST_ODD:
        odd += census.rare
    for row in (row for row in odd if row.first not in listed):
        quotation.notes[row.first] = count_note(row.count, output.language, exact=census.complete)
    errors = reader.find(cues.ALARMS, _MOST_ODD).lines
    numbers = [
        *(1, 2, _header(output), length),
        *(line.number for line in output.complaints),
        *[line.number for line in errors if line.kind is LineKind.FAILURE][: _MOST_ODD // 4],
        *(row.first for row in odd),
        *listed,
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


def _header(output: LongOutput) -> int:
    """The first line with several words and no digit, which a title or a summary may precede."""
    rows = enumerate(output.reader.sample[:_MOST_FIRST], 1)
    return next((n for n, row in rows if _NAMES_OF_COLUMNS.fullmatch(row)), 1)


def _every_row(output: LongOutput) -> str:
    """A few very long rows are all named."""
    overview = Overview(output)
    width = max(WIDEST // 2, output.limit // (2 * output.reader.length))
    for number, row in output.reader.rows():
        if text := " ".join(row.split()):
            overview.add_part(number, number, text if number == 1 else shortened(text, width))
    return overview.write(WHAT(output.language, count=output.reader.length))
