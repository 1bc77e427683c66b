"""The reply to context_release."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal

from ctxkeep.common.errors import BadInput
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.text.size import size
from ctxkeep.conversation.items import BYTES_PER_TOKEN, Item
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.render import catalogue, notes, quoting

Ids = Sequence[int] | Literal["all"]

MOST_SECTIONS = 64
BUDGET_SHARE = 4
MOST_NAMED = 50

UNKNOWN = Phrase("No item has the number {numbers}.", "没有编号为 {numbers} 的条目。")
NOTHING = Phrase("There is nothing to release.", "没有可取回的内容。")
UNLISTED = Phrase("({count} earlier items are not listed)", "（更早的 {count} 个条目未列出）")
LEFT_OUT = Phrase(
    "No room for {count} more items; ask for them by number: {numbers}",
    "另有 {count} 个条目放不下，请按编号取回：{numbers}",
)


def reply(
    ids: Ids,
    log: Log,
    absent: Collection[int],
    settings: Settings,
    scope: str,
    store: Callable[[Item, int], bool],
) -> str:
    """Quote the items, or with no `ids` list them all.

    A body is cut at the cap only if `store` has stored all of it.
    """
    language, cap = settings.language, settings.max_section_bytes
    asked, unknown = _resolve(ids, log, absent)
    room = MOST_SECTIONS * cap
    if settings.context_budget:
        room = min(room, settings.context_budget * BYTES_PER_TOKEN // BUDGET_SHARE)
    if not asked and not unknown:
        return _index(log, room, language)
    quotes: dict[int, str] = {}
    for item in asked:
        if room <= 0:
            break
        if size(text := quoting.body(item)) > cap and store(item, cap):
            quotes[item.number] = quoting.quote_part(item, cap, scope, language)
        else:
            quotes[item.number] = quoting.quote(item, text, language)
        room -= size(quotes[item.number])
    lines = [quoting.QUOTED(language), *map(quotes.__getitem__, sorted(quotes))] if quotes else []
    if left := [item.number for item in asked[len(quotes) :]]:
        lines.append(LEFT_OUT(language, count=len(left), numbers=_named(left)))
    if unknown:
        lines.append(UNKNOWN(language, numbers=_named(unknown)))
    return "\n".join(lines)


def _index(log: Log, room: int, language: str) -> str:
    """Every item's line, or the newest that fit."""
    lines: list[str] = []
    for item in reversed(log.numbered.values()):
        line = catalogue.line(item, language)
        if (room := room - size(line) - 1) < 0:
            lines.append(UNLISTED(language, count=len(log.numbered) - len(lines)))
            break
        lines.append(line)
    return "\n".join([notes.CATALOGUE(language), *reversed(lines)]) if lines else NOTHING(language)


def _resolve(ids: Ids, log: Log, absent: Collection[int]) -> tuple[list[Item], list[int]]:
    if ids == "all":
        newest_first = list(log.numbered.values())[::-1]
        return sorted(newest_first, key=lambda item: item.identity not in absent), []
    if not isinstance(ids, Sequence) or isinstance(ids, str) or {*map(type, ids)} - {int}:
        raise BadInput(f'ids must be a list of item numbers or "all", not {ids!r:.80}')
    numbers = dict.fromkeys(ids)
    known = [log.numbered[number] for number in numbers if number in log.numbered]
    return known, [number for number in numbers if number not in log.numbered]


def _named(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:MOST_NAMED])) + (", …" if numbers[MOST_NAMED:] else "")
