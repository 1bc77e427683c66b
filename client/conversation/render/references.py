"""Writes a result with references in place of the lines that an earlier item shows.

The wording is part of the store's format: a recorded decision must go on giving the same bytes.
"""

from collections.abc import Iterable

from ctxkeep.common.text.phrase import Phrase
from ctxkeep.conversation.decisions import Repeat
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.render import catalogue

REFERENCE = Phrase("[… {count} lines as in {source}]", "[… 此处 {count} 行同 {source}]")


def with_references(item: Item, repeats: Iterable[Repeat], log: Log, language: str) -> str:
    """The item's result. The first reference to a source names it by its line in the catalogue."""
    lines, shown, done = item.text.split("\n"), [], 0
    named: set[int] = set()
    for repeat in repeats:
        source = log[repeat.source]
        name = f"#{source.number}" if repeat.source in named else catalogue.line(source, language)
        named.add(repeat.source)
        shown += lines[done : repeat.start]
        shown.append(REFERENCE(language, count=repeat.stop - repeat.start, source=name))
        done = repeat.stop
    return "\n".join(shown + lines[done:])
