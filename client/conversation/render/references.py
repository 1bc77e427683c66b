"""Writes a result without what the request shows already: repeated lines, and repeated paths.

The wording is part of the store's format: a recorded decision must go on giving the same bytes.
"""

import re

from ctxkeep.common.text.phrase import Phrase
from ctxkeep.conversation.decisions import Abridgement
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.render import catalogue

REFERENCE = Phrase("[… {count} lines as in {source}]", "[… 此处 {count} 行同 {source}]")
SAME_PATH = "…"
_HIT = re.compile(r"([^\s:]{1,300}):\d+:")
_CONTEXT = re.compile(r"-\d+(?=-)")
_LONGEST_PATH = 320


def abridged(item: Item, how: Abridgement, log: Log, language: str) -> str:
    """The item's result. The first reference to a source names it by its line in the catalogue."""
    lines, shown, done = item.text.split("\n"), [], 0
    named: set[int] = set()
    for repeat in how.repeats:
        source = log[repeat.source]
        name = f"#{source.number}" if repeat.source in named else catalogue.line(source, language)
        named.add(repeat.source)
        shown += lines[done : repeat.start]
        shown.append(REFERENCE(language, count=repeat.stop - repeat.start, source=name))
        done = repeat.stop
    shown += lines[done:]
    return "\n".join(with_paths_once(shown) if how.paths_once else shown)


def with_paths_once(lines: list[str]) -> list[str]:
    """A search's lines, with a mark for the path of a context line that has the last line's.

    Every hit stays as it is.
    """
    hits = [_HIT.match(line) for line in lines]
    paths, shown, last = {hit[1] for hit in hits if hit}, [], None
    for line, hit in zip(lines, hits, strict=True):
        starts = (line[: found.start()] for found in _CONTEXT.finditer(line, 0, _LONGEST_PATH))
        path = hit[1] if hit else next((start for start in starts if start in paths), None)
        shown.append(SAME_PATH + line[len(path) :] if path and path == last and not hit else line)
        last = path
    return shown
