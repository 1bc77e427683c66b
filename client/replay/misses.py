"""Finds where a recorded agent used text that a shortened request would have lacked."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxkeep.conversation.items import Item
from ctxkeep.conversation.policy.names import names_in

SHORTEST_LINE = 20
_OLD_TEXT = re.compile(
    r'"(?:old_?(?:string|str|text)|search)": ?("(?:[^"\\]|\\.)*")', re.IGNORECASE
)
_PATCH = "*** Begin Patch"


class Uses(NamedTuple):
    """What a step's calls may have taken from earlier items."""

    lines: set[str]  # that an edit quotes
    names: set[str]  # paths and identifiers


def uses(step: Iterable[Item]) -> Uses:
    """The quoted lines and the names in a step's calls."""
    lines: list[str] = []
    names: set[str] = set()
    for call in step:
        text = call.readable("arguments")
        for quoted in _OLD_TEXT.findall(call.arguments):
            lines += _unescaped(quoted).split("\n")
        if _PATCH in text:
            lines += [line[1:] for line in text.split("\n") if line.startswith(("-", " "))]
        # One file has many paths, which end alike.
        names |= {"/".join(name.text.split("/")[-2:]) for name in names_in(text)}
    return Uses({line for line in map(str.strip, lines) if len(line) >= SHORTEST_LINE}, names)


def holders(wanted: set[str], texts: Sequence[str]) -> dict[str, int]:
    """For each wanted string that the texts have, the place of the last that does."""
    found: dict[str, int] = {}
    for place in reversed(range(len(texts))):
        if not wanted:
            break
        here = {string for string in wanted if string in texts[place]}
        found |= dict.fromkeys(here, place)
        wanted = wanted - here
    return found


def _unescaped(quoted: str) -> str:
    try:
        return str(json.loads(quoted))
    except ValueError:
        return ""
