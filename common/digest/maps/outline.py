"""Maps source or a document that is too long: its definitions or headings, with their lines."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, pairwise

from ctxkeep.common.digest.lines.reader import CUT, shortened
from ctxkeep.common.digest.maps.overview import MOST_NAMED, WIDEST, Overview, Row
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.text.sections import Heading, Sections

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
_PARAMETERS = re.compile(r"(?<=\w)(?<!func) ?\(.{4,}")
_MARGIN = re.compile(
    r"(?:\[INFO\](?: |$))?((?:[\s│├└─┬|]|[+\\`|]-++ )*+)"
)  # with a tree's branches
_BRANCH = re.compile(r"(?:\[INFO\] )?[\s│|]*+(?:[├└]─|[+\\`]-++ |(?<=\|)-- )")
_FEWEST_HEADINGS = 4
_MOST_HEADINGS = 2000
_TITLE = 130  # characters
_WIDEST = 100
_AT_ONCE = 20_000  # lines in which headings are sought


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
    if (underlined := _underlined(output)) > len(list(_definitions(enumerate(rows)))) // 4:
        marks += underlined
    return marks < 2 and sum(bool(_CODE.match(row)) for row in rows) > 0.35 * len(rows)


def has_sections(output: LongOutput) -> bool:
    """Whether headings stand after blank lines, as in Markdown or in `ls -R`."""
    after_blank = (row for above, row in pairwise(output.reader.sample) if not above)
    marked = sum(bool(re.match(r"#{1,6} \S", row)) or row.endswith(":") for row in after_blank)
    return marked + _underlined(output) > 2


def is_tree(output: LongOutput) -> bool:
    """Whether most lines are drawn as the branches of a tree."""
    rows = sample(output)
    return sum(bool(_BRANCH.match(row)) for row in rows) > len(rows) / 2


def _underlined(output: LongOutput) -> int:
    found = Sections().read("\n".join(output.reader.sample))
    return sum(isinstance(each, Heading) and each.underlined for each in found)


def digest(output: LongOutput) -> str | None:
    """Outline the output by the first sort of heading that it has enough of."""
    best = _definitions if is_source(output) else _document_headings
    nested = sum(bool(_depth(row)) for row in sample(output)) > len(sample(output)) / 2
    blocks = _records if _has_records(output) else partial(_block_headings, all_blocks=nested)
    for find in best, blocks:
        found = _with_ends(output, find(_unnumbered(output, output.reader.rows())))
        if len(rows := _outermost(found)) >= _FEWEST_HEADINGS:
            return _write(output, rows, name_all=find is best)
    return None


def _outermost(rows: Iterator[Row]) -> list[Row]:
    """As many rows as a map could ever hold: outer before inner ones, and long before short."""
    return heapq.nsmallest(_MOST_HEADINGS, rows, key=lambda row: (row.rank, row.first - row.last))


def _write(output: LongOutput, rows: list[Row], *, name_all: bool) -> str:
    """The map. It may outgrow the room to name the outer levels, and to list exceptions.

    Without `name_all`, the rows are records, which are all named only if they are not too many.
    """

    def size(rows: list[Row]) -> int:
        return sum(len(row.text) + 2 * len(str(row.last)) + 3 for row in rows) + _TITLE

    if name_all and size(rows) > output.room:
        rows = [row._replace(text=_PARAMETERS.sub(CUT, row.text)) for row in rows]
    outer: list[Row] = []
    for depth, most in (0, output.limit - output.room // 2), (1, output.limit // 2):
        level = [row for row in rows if row.rank <= depth]
        if size(level) <= most and (name_all or len(level) <= MOST_NAMED):
            outer = level
    overview = Overview(output)
    for row in sorted(outer):
        overview.add_part(row.first, row.last, row.text)
    for order, row in enumerate(rows[len(outer) :], 1):
        overview.add_detail(row._replace(rank=order))
    for row in (exceptions := [] if name_all else _exceptions(output, rows)):
        overview.add_detail(row)
    is_full = len(outer) == len(rows) or size(rows) <= output.room
    what = WHAT(output.language, lines=output.reader.length)
    what += "" if is_full else SOME(output.language)
    return overview.write(what, more_room=size(exceptions) if exceptions else 0)


def _exceptions(output: LongOutput, headings: list[Row]) -> list[Row]:
    """The rows that are unlike nearly all others, each under the innermost heading that has it."""
    numbers = {n for template in output.census.exceptions for n in template.lines}
    rows = []
    for line in filter(None, map(output.reader.line, numbers - {row.first for row in headings})):
        owner = max((row for row in headings if row.first < line.number <= row.last), default=None)
        text = " " * int(owner.rank + 1 if owner else 0) + shortened(line.text.strip(), WIDEST)
        rows.append(Row(line.number, line.number, text, 0, owner.first if owner else 0))
    return rows if output.census.routine_share > 0.9 else []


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


def _document_headings(rows: Rows) -> Iterator[Row]:
    """The headings of Markdown and reStructuredText, each ranked by its level."""
    sections, rest = Sections(), iter(rows)
    while part := list(islice(rest, _AT_ONCE)):
        text, place, counted = "\n".join(row for _, row in part), 0, 0
        for found in sections.read(text):
            if isinstance(found, Heading):
                place, counted = place + text.count("\n", counted, found.start), found.start
                number, row = part[place]
                yield Row(number, number, found.name if found.underlined else row, found.level)


def _has_records(output: LongOutput) -> bool:
    """Whether nearly all blocks between blank lines start with the same word, as `Package:`."""
    starts = Counter(row.split()[0] for _, row in _starts(enumerate(output.reader.sample)))
    return any(count > max(3, 0.7 * starts.total()) for count in starts.values())


def _records(rows: Rows) -> Iterator[Row]:
    return (Row(number, number, row) for number, row in _starts(rows))


def _starts(rows: Rows) -> Rows:
    """The lines that start in the first column, after a blank one."""
    pairs = pairwise(chain([(0, "")], rows))
    return ((n, row) for (_, above), (n, row) in pairs if row[:1].strip() and not above.strip())


def _block_headings(rows: Rows, *, all_blocks: bool) -> Iterator[Row]:
    """Lines with indented ones under them, and short lines that stand after a blank one.

    With `all_blocks`, any line in the first column that follows a blank one.
    """
    before, above, above_depth = "", "", 0
    for number, row in rows:
        depth = _depth(row)
        if any(map(str.isalnum, above[:80])):
            opens = bool(row.strip()) and depth > above_depth
            is_title = len(above) < 80 and (not row or above.endswith(":"))
            if opens or (not before and (is_title or (all_blocks and not above_depth))):
                yield Row(number - 1, number - 1, above, above_depth)
        before, above, above_depth = above.strip(), row, depth


def _depth(row: str) -> int:
    margin = _MARGIN.match(row)
    return len(margin[1]) if margin else 0


def _with_ends(output: LongOutput, headings: Iterator[Row]) -> Iterator[Row]:
    """Extend each heading to the line before the next one that is not inside it."""
    enclosing: list[Row] = []
    for index, heading in enumerate(headings):
        if not index and heading.first > 1 and (start := output.reader.line(1)):
            yield _closed(Row(1, 1, start.text), heading.first - 1, [])
        while enclosing and enclosing[-1].rank >= heading.rank:
            yield _closed(enclosing.pop(), heading.first - 1, enclosing)
        enclosing.append(heading)
    while enclosing:
        yield _closed(enclosing.pop(), output.reader.last_row, enclosing)


def _closed(heading: Row, last: int, enclosing: list[Row]) -> Row:
    text = " " * len(enclosing) + shortened(heading.text.strip(), _WIDEST)
    return Row(heading.first, last, text, len(enclosing), enclosing[-1].first if enclosing else 0)
