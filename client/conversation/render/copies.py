"""How an item is written into the store, and how that copy is quoted once the history lacks it."""

import json
import re
from collections.abc import Sequence

from ctxkeep.common.commands.description import CallDescription
from ctxkeep.common.masking.marker import MARKER, MASKED
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.text.size import head
from ctxkeep.common.wire.conversation import ItemCopy
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.render import catalogue, quoting

ARGUMENTS = Phrase(" (arguments)", "（参数）")
ERASED = Phrase("[This text has been erased from the store.]", "[此文本已从存储中清除。]")
_JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"')


def texts(item: Item) -> dict[bool, tuple[str, str]]:
    """An item's texts by whether they are its arguments: each as it was, and as it is stored."""
    found = {True: (item.arguments, _unescaped(item)), False: (item.text, item.text)}
    return {is_arguments: pair for is_arguments, pair in found.items() if pair[0]}


def subject(call: CallDescription) -> str:
    """What a call is about: its command, its files, or what it looks for."""
    return call.command or " ".join(sorted(call.named)) or call.title.removeprefix(call.tool)


def title(item: Item, about: str, is_arguments: bool, language: str) -> str:
    """What search calls one of an item's texts: its number, who said it, and a call's subject."""
    if item.kind != "tool":
        return f"#{item.number} {catalogue.KINDS[item.kind](language)}"
    remark = ARGUMENTS(language) if is_arguments else catalogue.FAILED(language) * item.failed
    tool = catalogue.gist(item.tool, catalogue.LONG_GIST)
    return f"#{item.number} {tool}{remark}: {about}".removesuffix(": ")


def quote(copies: Sequence[ItemCopy], room: int, language: str) -> str:
    """The stored texts of one item, each within `room` bytes."""
    shown, remarks = [], []
    for copy in copies:
        if copy.start is None:
            remarks.append(ERASED(language))
            continue
        shown.append(text := head(copy.start, room))
        if text != copy.start or not copy.is_whole:
            remarks.append(quoting.REST(language, first=1, lines=copy.lines, ref=copy.place.ref))
    body = "\n".join(shown)
    remarks += [MASKED(language)] * (MARKER in body)
    fenced = [quoting.fenced(body)] if shown else []
    return "\n".join([line(copies), *fenced, *dict.fromkeys(remarks)])


def line(copies: Sequence[ItemCopy]) -> str:
    """The line in the catalogue for the item that has these texts."""
    last = copies[-1]
    if ": " in last.place.title or not last.start:
        return catalogue.gist(last.place.title, catalogue.LONG_GIST)
    return f"{last.place.title}: {catalogue.gist(last.start, catalogue.GIST)}"


def _unescaped(item: Item) -> str:
    """A call's arguments as JSON, but with each string of several lines written out.

    Search and `ctx_read` then find its words and its lines, in any script.
    """

    def written_out(string: re.Match[str]) -> str:
        text = json.loads(string[0])
        return f'"""\n{text}\n"""' if "\n" in text else json.dumps(text, ensure_ascii=False)

    return (
        _JSON_STRING.sub(written_out, item.arguments) if item.parsed_arguments() else item.arguments
    )
