"""Writes search hits and pages of stored text as a model or a person reads them."""

from collections.abc import Sequence

from ctxkeep.common.masking.marker import MARKER, MASKED
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.index import MAX_COUNTED, Hit, Page

NO_HITS = Phrase("Nothing stored in this project matches.", "本项目中没有匹配的内容。")
HIT = Phrase("[{n}] {title} (ref {ref}, line {line})", "[{n}] {title}（ref {ref}，第 {line} 行）")
EARLIER = Phrase(" [an earlier run]", "［较早的一次运行］")
CHANGED = Phrase(" [the file has changed since]", "［文件此后已改动］")
PAGE = Phrase(
    "[lines {first}-{last} of {total}{more}]", "[第 {first}-{last} 行，共 {total} 行{more}]"
)
MORE = Phrase("; for more, repeat with offset={offset}", "；继续读取请加 offset={offset} 再调用")
MORE_FOR_PEOPLE = Phrase("; for more, add --offset {offset}", "；继续读取请加 --offset {offset}")
MATCHES = Phrase("; matching lines from here on: {count}", "；从这里起有 {count} 行匹配")
NO_LINES = Phrase("[nothing found in {total} lines]", "[{total} 行中没有找到]")
NO_LINES_THERE = Phrase(
    "[nothing found in that part; the text has {total} lines]",
    "[指定的范围内没有找到；全文共 {total} 行]",
)
LITERAL = Phrase(
    "[grep is not a supported regular expression, so it was taken as plain text]",
    "[grep 不是受支持的正则表达式，已按普通文本查找]",
)


def render_hits(hits: Sequence[Hit], language: str, marks: tuple[str, str] = ("«", "»")) -> str:
    """Each hit under a heading with its ref and line, and with its matches between the marks."""
    blocks = []
    for n, hit in enumerate(hits, 1):
        text = hit.text
        for start, end in reversed(hit.matches):
            text = text[:start] + marks[0] + text[start:end] + marks[1] + text[end:]
        heading = HIT(language, n=n, title=hit.title or "-", ref=hit.ref, line=hit.line)
        heading += EARLIER(language) if hit.earlier else ""
        heading += CHANGED(language) if hit.changed else ""
        blocks.append(f"{heading}\n{text.rstrip()}")
    if any(MARKER in hit.text for hit in hits):
        blocks.append(MASKED(language))
    return "\n\n".join(blocks) or NO_HITS(language)


def render_page(
    page: Page, language: str, *, of_part: bool = False, for_people: bool = False
) -> str:
    """A page, and a last line that says where it is and how to get the next.

    `of_part` says that lines or an offset kept the request to a part of the text.
    """
    how = MORE_FOR_PEOPLE if for_people else MORE
    more = "" if page.next_offset is None else how(language, offset=page.next_offset)
    if page.matches:
        count = f"{page.matches}{'+' * (page.matches >= MAX_COUNTED)}"
        more = MATCHES(language, count=count) + more
    place = PAGE if page.text else NO_LINES_THERE if of_part else NO_LINES
    line = place(
        language, first=page.first_line, last=page.last_line, total=page.total_lines, more=more
    )
    body = [page.text.removesuffix("\n")] if page.text else []
    remarks = [(MASKED, MARKER in page.text), (LITERAL, page.literal)]
    return "\n".join([*body, *(remark(language) for remark, holds in remarks if holds), line])
