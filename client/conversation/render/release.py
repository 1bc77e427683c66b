"""The reply to context_release."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from ctxkeep.common.errors import BadInput
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.text.size import BYTES_PER_TOKEN, size
from ctxkeep.common.wire.conversation import ItemCopy
from ctxkeep.common.wire.index import TO_THE_END
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.render import catalogue, copies, notes, quoting

Ids = Sequence[int] | Literal["all"]

MOST_SECTIONS = 64
BUDGET_SHARE = 4
MOST_NAMED = 50
MOST_COPIES = 1000  # items that one reply looks up in the store

UNKNOWN = Phrase("No item has the number {numbers}.", "没有编号为 {numbers} 的条目。")
UNREADABLE = Phrase(
    "The store cannot be read now; ask again for: {numbers}",
    "暂时无法读取存储，请稍后再取：{numbers}",
)
GONE = Phrase(
    "The text of {numbers} has been erased from the store; ctx_search may find another copy.",
    "条目 {numbers} 的文本已从存储中清除，ctx_search 也许能找到其他副本。",
)
NOTHING = Phrase("There is nothing to release.", "没有可取回的内容。")
UNLISTED = Phrase("({count} earlier items are not listed)", "（更早的 {count} 个条目未列出）")
LEFT_OUT = Phrase(
    "No room for {count} more items; ask for them by number: {numbers}",
    "另有 {count} 个条目放不下，请按编号取回：{numbers}",
)


class Holdings(NamedTuple):
    """What a conversation has beyond its history."""

    scope: str
    absent: Collection[int]  # the items of the history that the request lacks
    earlier: Sequence[int]  # the numbers of items that only the store has, newest first
    highest_erased: int  # numbers up to this one were given out, whether or not they are known
    # Stores what a quote of so many bytes cuts, and says whether it did.
    store_cut: Callable[[Item, int], bool]
    is_masked: Callable[[Item], bool]  # ctx_read would not give the text that the model saw
    # So many characters of each stored text of these items. None if the store cannot say.
    copies: Callable[[list[int], int], list[ItemCopy] | None]


def reply(ids: Ids, log: Log, held: Holdings, settings: Settings, longest: int | None) -> str:
    """Quote the items in about `longest` bytes, or with no `ids` list them all.

    The history's own text comes before a stored copy.
    """
    language, cap = settings.language, settings.max_section_bytes
    room = min(MOST_SECTIONS * cap, longest or MOST_SECTIONS * cap)
    if settings.context_budget:
        room = min(room, settings.context_budget * BYTES_PER_TOKEN // BUDGET_SHARE)
    if not (asked := _numbers(ids, log, held)):
        return _index(log, held, room, language)
    lacking = [number for number in asked if not _has_original(log, number)]
    stored = _copies(held, lacking[:MOST_COPIES], cap)
    unknown = {number for number in lacking[:MOST_COPIES] if number not in (stored or ())}
    quotes: dict[int, str] = {}
    for number in (known := [number for number in asked if number not in unknown]):
        if stored and number in stored and room > 0:
            quotes[number] = copies.quote(stored[number], cap, language)
        elif number in log.numbered and room > 0:
            quotes[number] = _quote(log.numbered[number], held, room, settings)
        room -= size(quotes.get(number, ""))
    lines = [quoting.QUOTED(language), *map(quotes.__getitem__, sorted(quotes))] if quotes else []
    if left := [number for number in known if number not in quotes]:
        lines.append(LEFT_OUT(language, count=len(left), numbers=_named(left)))
    gone = {n for n in unknown if n in log.numbered or 0 < n <= held.highest_erased}
    lacks = [(UNREADABLE, unknown)] if stored is None else [(UNKNOWN, unknown - gone), (GONE, gone)]
    lines += [say(language, numbers=_named(sorted(numbers))) for say, numbers in lacks if numbers]
    return "\n".join(lines)


def _quote(item: Item, held: Holdings, room: int, settings: Settings) -> str:
    """An item of the history. It is cut at the cap only if ctx_read can give the very same rest."""
    text, cap = quoting.body(item), settings.max_section_bytes
    is_cut = size(text) > cap and (size(text) > room or not held.is_masked(item))
    if is_cut and held.store_cut(item, cap):
        return quoting.quote_part(item, cap, held.scope, settings.language)
    return quoting.quote(item, text, settings.language)


def _index(log: Log, held: Holdings, room: int, language: str) -> str:
    """Every item's line, or the newest that fit."""
    stored = _copies(held, list(held.earlier[:MOST_COPIES]), 4 * catalogue.GIST) or {}
    numbers = sorted([*log.numbered, *stored], reverse=True)
    lines: list[str] = []
    for number in numbers:
        item = log.numbered.get(number)
        line = catalogue.line(item, language) if item else copies.line(stored[number])
        if (room := room - size(line) - 1) < 0:
            break
        lines.append(line)
    if unlisted := len(numbers) - len(lines) + len(held.earlier[MOST_COPIES:]):
        lines.append(UNLISTED(language, count=unlisted))
    return "\n".join([notes.CATALOGUE(language), *reversed(lines)]) if lines else NOTHING(language)


def _numbers(ids: Ids, log: Log, held: Holdings) -> list[int]:
    """The numbers that are asked for, the most wanted first."""
    if ids == "all":
        newest_first = list(log.numbered.values())[::-1]
        folded = [item.number for item in newest_first if item.identity in held.absent]
        return list(dict.fromkeys([*folded, *held.earlier, *reversed(log.numbered)]))
    if not isinstance(ids, Sequence) or isinstance(ids, str) or {*map(type, ids)} - {int}:
        raise BadInput(f'ids must be a list of item numbers or "all", not {ids!r:.80}')
    return list(dict.fromkeys(ids))


def _has_original(log: Log, number: int) -> bool:
    """Whether the history has this item, and not just a stub of it."""
    item = log.numbered.get(number)
    return bool(item and number not in map(catalogue.number_in_stub, (item.text, item.arguments)))


def _copies(held: Holdings, numbers: list[int], chars: int) -> dict[int, list[ItemCopy]] | None:
    possible = [number for number in numbers if 0 < number < TO_THE_END]
    if (found := held.copies(possible, chars) if possible else []) is None:
        return None
    return {number: list(own) for number, own in groupby(found, lambda copy: copy.place.number)}


def _named(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:MOST_NAMED])) + (", …" if numbers[MOST_NAMED:] else "")
