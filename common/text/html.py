"""Turns a web page into Markdown with its text and its headings."""

import re

from ctxkeep.common.errors import BadInput

PAGE_START = re.compile(
    r"^\s*+(?:<[?!][^>]*+>\s*+)*?<(?:!doctype html|html)\b", re.IGNORECASE | re.MULTILINE
)


def page_text(html: str) -> str:
    """What a reader sees of the page, without scripts, styles and addresses."""
    from markdownify import markdownify

    try:
        return markdownify(
            html,
            heading_style="atx",
            strip=["a", "img", "b", "strong", "i", "em"],
            escape_asterisks=False,
            escape_underscores=False,
        )
    except RecursionError:
        raise BadInput("its HTML is nested too deeply") from None
