"""The note that tells the model, after the host has compacted, which refs it can still read."""

import re

from ctxkeep.client import Client
from ctxkeep.common.text.phrase import Phrase

HEADING = Phrase(
    "[ctxkeep] Text from before the summary is still stored, for ctx_search and ctx_read:",
    "[ctxkeep] 摘要之前的这些内容仍有保存，可用 ctx_search 或 ctx_read 查看：",
)
ENTRY = Phrase("- ref {ref}, {lines} lines: {title}", "- ref {ref}，{lines} 行：{title}")
_LISTED = 10
_CONSIDERED = 1000  # of the project's newest refs
_TITLE_CHARS = 80


def refs_note(client: Client, lines: list[str]) -> str | None:
    """Lists the newest refs that these lines name, but for those that a later run has replaced."""
    named = set(re.findall(r"\w+", "\n".join(lines), re.ASCII))
    sources = client.sources(_CONSIDERED, deadline=5)
    useful = [source for source in sources if source.ref in named and not source.superseded]
    language = client.settings.language
    entries = [
        ENTRY(language, ref=source.ref, lines=source.lines, title=_in_short(source.title))
        for source in useful[:_LISTED]
    ]
    return "\n".join([HEADING(language), *entries]) if entries else None


def _in_short(title: str) -> str:
    return title if len(title) <= _TITLE_CHARS else f"{title[:_TITLE_CHARS]}…"
