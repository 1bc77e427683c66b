"""Recognises search hits, and maps too many of them: every file with its count."""

import re
from collections.abc import Iterator
from itertools import groupby

from ctxkeep.common.digest.lines.reader import shortened
from ctxkeep.common.digest.maps.overview import URGENT, WIDEST, Overview, Row
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.text.phrase import Phrase

WHAT = Phrase("{hits} hits in {files} files", "{files} 个文件中的 {hits} 处匹配")
_HIT = re.compile(
    r'((?:[A-Za-z]:)?(?:(?!\d+:)[^\s:="{]++|[\w.-]*+/[\w./ -]+\.\w++))(?=:\d++:)'
    r"|((?:[A-Za-z]:)?[\w.@~+-]*+"  # with no line number, only a name with a folder or a type
    r"(?:[/\\][\w./\\@~+-]++|(?<=\.\w)|(?<=\.\w\w)|(?<=\.\w\w\w)))(?=:(?!:))"
)
_CONTEXT = re.compile(r"--$|[^\s:]+?(?:-\d++-|\.\w{1,5}-)")
_NOT_A_FILE = re.compile(r"\.\w+-\d+-|[\[T]\d\d$")  # a line of context, or the start of a time
_MOST_ODD = 8
_MOST_EXAMPLES = 20  # for each file


def share(output: LongOutput) -> float:
    """The share of the lines that are hits, or the context of hits."""
    rows = [row for row in output.reader.sample if row]
    others = [row for row in rows if not _file(row)]
    hits = len(rows) - len(others)
    context = hits and sum(bool(_CONTEXT.match(row)) for row in others)
    return (hits + context) / len(rows) if hits > context // 50 else 0


def digest(output: LongOutput) -> str:
    """Name every file. Spare room goes to odd hits, other lines, and each file's first hits."""
    overview = Overview(output)
    odd = {t.first for t in output.census.odd} if output.census.routine_share > 0.9 else set()
    odd = odd if len(odd) <= _MOST_ODD else set()
    hits = files = 0

    for file, group in groupby(_hits(output, overview), key=lambda hit: hit[0]):
        count = first = number = 0
        for _, number, row in group:
            count, first = count + 1, first or number
            if number in odd:
                overview.add_detail(Row(number, number, f"  {shortened(row, WIDEST)}", URGENT))
            elif count <= _MOST_EXAMPLES:
                text = f"  {shortened(row[len(file) :], WIDEST)}"
                overview.add_detail(Row(number, number, text, count))
        overview.add_part(first, number, f"{file} ({count})")
        hits, files = hits + count, files + 1
    return overview.write(WHAT(output.language, hits=hits, files=files))


def _hits(output: LongOutput, overview: Overview) -> Iterator[tuple[str, int, str]]:
    """The file, line number and text of each hit. Lines that are not context either are details."""
    for number, row in output.reader.rows():
        if file := _file(row):
            yield file, number, row
        elif row and not _CONTEXT.match(row):
            overview.add_detail(Row(number, number, shortened(row, WIDEST), URGENT))


def _file(row: str) -> str:
    if ":" not in row or not (match := _HIT.match(row[:300])):
        return ""
    file = match[match.lastindex or 0]
    return "" if _NOT_A_FILE.search(file) else file
