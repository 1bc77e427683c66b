"""Writes a result without what the request shows already: repeated lines, and repeated paths.

The wording is part of the store's format: a recorded decision must go on giving the same bytes.
"""

import re

from ctxkeep.common.commands.files import same_file
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.conversation.decisions import Abridgement
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.log import Log

REFERENCE = Phrase("[… {count} lines as in #{number} above]", "[… {count} 行同上文 #{number}]")
SAME_PATH = "…"
_SEARCH_LINE = re.compile(r"([^\s:]{1,300}?\.\w+)([:-])(\d{1,9})\2")


def abridged(item: Item, how: Abridgement, log: Log, language: str) -> str:
    """The item's result. A reference follows a line that its source has too, at that place."""
    lines, shown, done = item.text.split("\n"), [], 0
    for repeat in how.repeats:
        count, number = repeat.stop - repeat.start, log[repeat.source].number
        shown += [*lines[done : repeat.start], REFERENCE(language, count=count, number=number)]
        done = repeat.stop
    shown += lines[done:]
    return "\n".join(with_paths_once(shown) if how.paths_once else shown)


def with_paths_once(lines: list[str]) -> list[str]:
    """A search's lines, with a mark for the path where context continues the line before.

    Every hit stays as it is.
    """
    shown: list[str] = []
    last = None
    for line in lines:
        found = _SEARCH_LINE.match(line)
        continues = last and found and int(found[3]) == int(last[3]) + 1
        if found and last and continues and found[2] == "-" and same_file(found[1], last[1]):
            line = SAME_PATH + line[found.end(1) :]
        shown.append(line)
        last = found
    return shown
