"""Maps source or a document that is too long: its definitions or headings, with their lines."""

import heapq
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ctxkeep.common.digest.lines import cues
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.reader import CUT, shortened
from ctxkeep.common.digest.maps.overview import URGENT, Overview, Row
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.text.phrase import Phrase

WHAT = Phrase("an outline of {lines} lines", "{lines} 行文本的大纲")
SOME = Phrase(", without its smaller parts", "，较小的部分未列出")
Rows = Iterable[tuple[int, str]]

_NUMBERED = re.compile(r" *+\d++(?:\t|→|: ?|\| ?)")  # as `cat -n` and hosts' tools show files
_CODE = re.compile(
    r".*[;{}(),:\[\]]$|.* [:+]?= |\s*+(?:import|from|return|def|end|fi|done|#include|#define)\b"
    r"|\s*+(?://|/\*|\* |<[/\w])"
)
_DEFINITION = re.compile(
    r"\s*+(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|internal|static|async"
    r"|abstract|final|unsafe|open|data|sealed|local) )*+"
    r"(?:(?:def|class|fn|func|fun|function\*?|impl|trait|interface|struct|enum|module|mod|namespace"
    r"|object|sub|defp|defmodule)[ <]\(?[\w<$]|type \w+ (?:struct|interface|=)|CREATE \w"
    r"|(?:const|let) \w+ = (?:async )?(?:\(.*=>|function)|(?:describe|it|test)\([\"'`])"
    r"|\s{0,8}+(?!(?:if|else|for|while|switch|catch|return|do|try|with|new|await|throw)\b)"
    r"(?:[\w:<>*&\[\],~]++ ){0,6}[*\w:~]++ ?\([^;=]*\)[\w ,:<>\[\]]*\{$"
    r"|(?!return)(?:\w++ ){1,5}\**[\w:]++ ?\("
)
_MARKDOWN = re.compile(r"(#{1,6}) \S")
_PARAMETERS = re.compile(r"(?<=\w)(?<!func) ?\(.{4,}")
_TREE = " \t│├└─|`\u00a0"
_FEWEST_HEADINGS = 4
_MOST_HEADINGS = 2000
_TITLE = 130  # characters
_WIDEST = 100
_MOST_COMPLAINTS = 5


def sample(output: LongOutput) -> list[str]:
    """The start of some lines that are not blank, without the numbers that a viewer gave them."""
    rows = _unnumbered(output, enumerate(output.reader.sample))
    return [row[:200].rstrip() for _, row in rows if row.strip()]


def has_definitions(output: LongOutput) -> bool:
    """Whether functions or types are defined."""
    return len(list(_definitions(enumerate(sample(output))))) > 1


def is_source(output: LongOutput) -> bool:
    """Whether many of the lines look like code."""
    rows = sample(output)
    marks = sum(row.startswith("```") for row in rows)
    marks += len(re.findall(r"\n\n#{2,3} .+\n\n", "\n".join(output.reader.sample)))
    return marks < 2 and sum(bool(_CODE.match(row)) for row in rows) > 0.35 * len(rows)


def has_sections(output: LongOutput) -> bool:
    """Whether headings stand after blank lines, as in Markdown or in `ls -R`."""
    after_blank = (row for above, row in pairwise(output.reader.sample) if not above)
    return sum(bool(_MARKDOWN.match(row)) or row.endswith(":") for row in after_blank) > 2


def digest(output: LongOutput) -> str | None:
    """Outline the output by the first sort of heading that it has enough of."""
    best = _definitions if is_source(output) else _markdown_headings
    for find in best, _block_headings:
        found = _with_ends(output, find(_unnumbered(output, output.reader.rows())))
        if len(rows := _outermost(found)) >= _FEWEST_HEADINGS:
            return _write(output, rows, name_all=find is best)
    return None


def _outermost(rows: Iterator[Row]) -> list[Row]:
    """As many rows as a map could ever hold: outer before inner ones, and long before short."""
    return heapq.nsmallest(_MOST_HEADINGS, rows, key=lambda row: (row.rank, row.first - row.last))


def _write(output: LongOutput, rows: list[Row], *, name_all: bool) -> str:
    """The map. With `name_all`, it may outgrow the room to name the two outer levels."""

    def size(rows: list[Row]) -> int:
        return sum(len(row.text) + 2 * len(str(row.last)) + 3 for row in rows) + _TITLE

    if name_all and size(rows) > output.room:
        rows = [row._replace(text=_PARAMETERS.sub(CUT, row.text)) for row in rows]
    outer = [row for row in rows if row.rank <= 1]
    if not name_all or size(outer) > output.limit // 2:
        outer = []
    overview = Overview(output)
    for row in sorted(outer):
        overview.add_part(row.first, row.last, row.text)
    for order, row in enumerate(rows[len(outer) :]):
        overview.add_detail(row._replace(rank=order))
    for row in _complaints(output):
        overview.add_detail(row)
    is_full = len(outer) == len(rows) or size(rows) <= output.room
    what = WHAT(output.language, lines=output.reader.length)
    return overview.write(what if is_full else what + SOME(output.language))


def _unnumbered(output: LongOutput, rows: Rows) -> Rows:
    sample = output.reader.sample
    if sum(bool(_NUMBERED.match(row)) for row in sample) < 0.8 * len(sample):
        return rows
    return ((n, row[match.end() :] if (match := _NUMBERED.match(row)) else row) for n, row in rows)


def _definitions(rows: Rows) -> Iterator[Row]:
    """Functions and types, each ranked by its indentation."""
    for number, row in rows:
        if _DEFINITION.match(row[:200]):
            yield Row(number, number, row, len(row) - len(row.lstrip()))


def _markdown_headings(rows: Rows) -> Iterator[Row]:
    fenced = False
    for number, row in rows:
        fenced ^= row.lstrip().startswith(("```", "~~~"))
        if not fenced and (match := _MARKDOWN.match(row)):
            yield Row(number, number, row, len(match[1]))


def _block_headings(rows: Rows) -> Iterator[Row]:
    """Lines with indented ones under them, and short lines that stand after a blank one."""
    before, above, above_depth = "", "", 0
    for number, row in rows:
        depth = len(row) - len(row.lstrip(_TREE))
        if any(map(str.isalnum, above[:80])):
            opens = bool(row.strip()) and depth > above_depth
            stands_out = not before and len(above) < 80 and (not row or above.endswith(":"))
            if opens or stands_out:
                yield Row(number - 1, number - 1, above, above_depth)
        before, above, above_depth = above.strip(), row, depth


def _with_ends(output: LongOutput, headings: Iterator[Row]) -> Iterator[Row]:
    """Extend each heading to the line before the next one that is not inside it."""
    enclosing: list[Row] = []
    for index, heading in enumerate(headings):
        if not index and heading.first > 1 and (start := output.reader.line(1)):
            yield _closed(Row(1, 1, start.text), heading.first - 1, 0)
        while enclosing and enclosing[-1].rank >= heading.rank:
            yield _closed(enclosing.pop(), heading.first - 1, len(enclosing))
        enclosing.append(heading)
    while enclosing:
        yield _closed(enclosing.pop(), output.reader.last_row, len(enclosing))


def _closed(heading: Row, last: int, depth: int) -> Row:
    text = " " * depth + shortened(heading.text.strip(), _WIDEST)
    return Row(heading.first, last, text, depth)


def _complaints(output: LongOutput) -> list[Row]:
    """What a command that failed said in the first column, such as `cat: x: No such file`."""
    if not output.origin.failed:
        return []
    lines = output.reader.find(frozenset({LineKind.TROUBLE, LineKind.FAILURE}), 200).lines
    said = [line for line in lines if re.match(r"[\w-]+: ", cues.bare(line.text))]
    return [Row(line.number, line.number, line.text, URGENT) for line in said[:_MOST_COMPLAINTS]]
