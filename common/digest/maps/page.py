"""Maps a web page as the text that a reader sees, section by section."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ctxkeep.common.digest.lines.reader import shortened
from ctxkeep.common.digest.maps.overview import WIDEST, Overview, Row, offset_mark
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.html import page_text
from ctxkeep.common.text.phrase import Phrase

WHAT = Phrase("a web page without its markup", "去掉标记后的网页")
_UNSEEN = re.compile(
    r"<(script|style|svg)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)", re.IGNORECASE | re.DOTALL
)
_HEADING = re.compile(r"<h[1-6]\b", re.IGNORECASE)
_LARGEST = 16 << 20  # bytes of a page
_MOST_CONVERTED = 400_000  # characters of markup; they take about half a second
_MOST_SECTIONS = 400
_SHORTEST = 100  # characters of a section's text that are worth showing
_ROW = 30  # characters before a row's text


def digest(output: LongOutput) -> str | None:
    """Every heading, and all of the text if that fits; otherwise the start of each section."""
    if not output.reader.whole or output.reader.size > _LARGEST:
        return None
    try:
        sections = list(_sections(output))
    except BadInput:
        return None
    if not sections:
        return None
    total = sum(len(heading.text) + len(body) + _ROW for heading, body in sections)
    fits = total + output.room // 8 <= output.limit
    share = total if fits else max(_SHORTEST, 2 * output.room // len(sections))
    overview = Overview(output)
    for order, (heading, body) in enumerate(sections):
        shown = shortened(body, share) if fits or order * share < 2 * output.room else ""
        overview.add_part(heading.first, heading.last, heading.text, shown)
    return overview.write(WHAT(output.language))


def _sections(output: LongOutput) -> Iterator[tuple[Row, str]]:
    """The heading of each section, with its place in the markup, and the text under it."""
    page = output.reader.text()
    seen = _UNSEEN.sub(lambda part: "\0" * len(part[0]), page)  # so that no offset moves
    starts = [match.start() for match in _HEADING.finditer(seen)]
    starts = [0, *starts[:: 1 + len(starts) // _MOST_SECTIONS], len(page)]
    is_large = len(seen) - seen.count("\0") > _MOST_CONVERTED
    line = 1
    for start, end in pairwise(starts):
        markup = seen[start:end].replace("\0", "")
        read = markup[: _MOST_CONVERTED // len(starts)] if is_large else markup
        text = page_text(read) + "…" * (len(read) < len(markup))
        first, line = line, line + page.count("\n", start, end)
        if rows := [row.rstrip() for row in text.split("\n") if row.strip()]:
            mark = offset_mark(output, start) if first == line else ""
            is_long = len(rows[0]) > WIDEST
            heading = Row(
                first, min(line, output.reader.length), mark + ("" if is_long else rows[0])
            )
            yield heading, "\n".join(rows[not is_long :])
