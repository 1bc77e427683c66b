"""How an item is named: its line in the catalogue, and the stub that it leaves when folded.

The wording is part of the store's format: a recorded decision must go on giving the same bytes.
"""

import json
import re
from collections.abc import Sequence

from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.text.decode import scrub
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.conversation.items import Item, ItemKind, Part

GIST, CALL_GIST, LONG_GIST = 32, 40, 72
FOLDED_KEY = "_folded"
_LONGEST_STUB = 4000

KINDS: dict[ItemKind, Phrase] = {
    "user": Phrase("user", "用户"),
    "thinking": Phrase("thinking", "思考"),
    "reply": Phrase("reply", "回复"),
}
FAILED = Phrase(" (failed)", "（失败）")
STUB = Phrase(
    "[{line} | folded, see context_release{names}]",
    "[{line} | 已折叠，可用 context_release 取回{names}]",
)
ARGUMENT_STUB = Phrase("{line} | arguments left out{names}", "{line} | 参数已省略{names}")
MEDIA_STUB = Phrase(
    "[#{number}: images or files folded, see context_release]",
    "[#{number}：图片或文件已折叠，可用 context_release 取回]",
)
NAMES = Phrase(" | names: {names}", " | 名称：{names}")
RUNNING = Phrase(" | may still be running: {handles}", " | 可能仍在运行：{handles}")
RELEASED_STUB = Phrase("[released text, folded again{names}]", "[取回的内容已再次折叠{names}]")
_STUBBED = re.compile(
    rf'(?:\[|{{"{FOLDED_KEY}": ?")#([0-9]{{1,9}}) .* \| '
    r"(?:folded, see context_release|已折叠，可用 context_release|arguments left out|参数已省略).*"
)


def line(item: Item, language: str, width: int = GIST) -> str:
    """An item's line in the catalogue: its number, its kind or tool, and how it starts."""
    if item.kind != "tool":
        return f"#{item.number} {KINDS[item.kind](language)}: {gist(item.text, width)}"
    values = [value for value in item.parsed_arguments().values() if isinstance(value, str)]
    subject = " ".join(_short(value, width) for value in values) or item.arguments
    failed = FAILED(language) if item.failed else ""
    return f"#{item.number} {gist(item.tool, width)}{failed}: {gist(subject, width)}"


def call_name(item: Item) -> str:
    """A call as the model knows it: its tool, and its command or its file."""
    call = item.describe()
    strings = (value for value in item.parsed_arguments().values() if isinstance(value, str))
    subject = call.command or " ".join(sorted(call.named)) or next(strings, "")
    return f"{gist(item.tool, LONG_GIST)} {gist(_short(subject, CALL_GIST), CALL_GIST)}".strip()


def long_line(item: Item, language: str) -> str:
    """An item's line for the screener, which sees nothing else of it."""
    result = f" → {gist(item.text, LONG_GIST)}" if item.kind == "tool" else ""
    return line(item, language, LONG_GIST) + result


def stub(
    item: Item, part: Part, language: str, names: Sequence[str] = (), running: Sequence[str] = ()
) -> str:
    """What is sent in place of a folded part, with the `names` and the handles that it keeps.

    Folded arguments are a JSON object with none of the call's own keys. A model that copies the
    call then fails the tool's validation, where a path without its content could empty a file.
    """
    kept = RUNNING(language, handles=", ".join(running)) if running else ""
    kept += NAMES(language, names=" ".join(names)) if names else ""
    if part == "media":
        return MEDIA_STUB(language, number=item.number)
    if part == "arguments":
        text = ARGUMENT_STUB(language, line=line(item, language), names=kept)
        return json.dumps({FOLDED_KEY: scrub(text)}, ensure_ascii=False)
    if not item.number:
        return RELEASED_STUB(language, names=kept)
    return STUB(language, line=line(item, language), names=kept)


def number_in_stub(text: str) -> int:
    """The number that a stub shows, of a result, a reply or arguments. 0 for any other text."""
    match = _STUBBED.fullmatch(text) if len(text) <= _LONGEST_STUB else None
    return int(match[1]) if match else 0


def _short(value: str, width: int) -> str:
    """The part of an argument that says most. Of a long path, that is its end."""
    if len(value) > width and " " not in value and "://" not in value:
        end = value[1 - width :].replace("\\", "/")
        if "/" in end:
            return "…" + end[end.index("/") :]
    return value[: 4 * width]


def gist(text: str, width: int) -> str:
    """The text's start, on one line, so that none can pass for another line of the catalogue."""
    start = text.lstrip()[: 4 * width]
    words = " ".join(clean_document(start).split()).replace("<", "‹")
    return words if len(words) <= width else words[: width - 1] + "…"
