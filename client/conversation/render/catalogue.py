"""How an item is named: its line in the catalogue, and the stub that it leaves when folded."""

import json

from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.conversation.items import Item, ItemKind, Part

GIST, LONG_GIST = 32, 72
LONGEST_KEPT_ARGUMENT = 160

KINDS: dict[ItemKind, Phrase] = {
    "user": Phrase("user", "用户"),
    "thinking": Phrase("thinking", "思考"),
    "reply": Phrase("reply", "回复"),
}
FAILED = Phrase(" (failed)", "（失败）")
STUB = Phrase(
    "[{line} | folded, see context_release]", "[{line} | 已折叠，可用 context_release 取回]"
)
ARGUMENT_STUB = Phrase(
    "[#{number}: {count} characters folded]", "[#{number}：已折叠 {count} 个字符]"
)
RELEASED_STUB = Phrase("[released text, folded again]", "[取回的内容已再次折叠]")


def arguments_of(item: Item) -> dict[str, object]:
    """A call's arguments. Empty unless they are a JSON object: a model can write anything."""
    try:
        arguments = json.loads(item.arguments)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def line(item: Item, language: str, width: int = GIST) -> str:
    """An item's line in the catalogue: its number, its kind or tool, and how it starts."""
    if item.kind != "tool":
        return f"#{item.number} {KINDS[item.kind](language)}: {_gist(item.text, width)}"
    values = [value for value in arguments_of(item).values() if isinstance(value, str)]
    subject = " ".join(_short(value, width) for value in values) or item.arguments
    failed = FAILED(language) if item.failed else ""
    return f"#{item.number} {_gist(item.tool, width)}{failed}: {_gist(subject, width)}"


def long_line(item: Item, language: str) -> str:
    """An item's line for the screener, which sees nothing else of it."""
    result = f" → {_gist(item.text, LONG_GIST)}" if item.kind == "tool" else ""
    return line(item, language, LONG_GIST) + result


def stub(item: Item, part: Part, language: str) -> str:
    """What is sent in place of a folded part. For arguments it is a JSON object again."""
    if part == "arguments":
        return _folded_arguments(item, language)
    if not item.number:
        return RELEASED_STUB(language)
    return STUB(language, line=line(item, language))


def _folded_arguments(item: Item, language: str) -> str:
    arguments, folded = arguments_of(item), False
    for name, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if len(text) > LONGEST_KEPT_ARGUMENT:
            mark = ARGUMENT_STUB(language, number=item.number, count=len(text))
            arguments[name], folded = f"{_gist(text, GIST)} {mark}", True
    if not folded:
        return item.arguments
    # A lone surrogate that arrived as an escape goes back as one.
    return json.dumps(arguments, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _short(value: str, width: int) -> str:
    """The part of an argument that says most. Of a long path, that is its end."""
    if len(value) > width and " " not in value and "://" not in value:
        end = value[1 - width :].replace("\\", "/")
        if "/" in end:
            return "…" + end[end.index("/") :]
    return value[: 4 * width]


def _gist(text: str, width: int) -> str:
    """The text's start, on one line, so that none can pass for another line of the catalogue."""
    start = text.lstrip()[: 4 * width]
    words = " ".join(clean_document(start).split()).replace("<", "‹")
    return words if len(words) <= width else words[: width - 1] + "…"
