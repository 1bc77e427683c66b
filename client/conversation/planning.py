"""Chooses the folds and the note for one request. No I/O, except through `store`."""

from collections.abc import Callable, Collection

from ctxkeep.common.settings import Settings
from ctxkeep.conversation.items import PARTS, Item, Part, size
from ctxkeep.conversation.journal import Note
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.policy import folding
from ctxkeep.conversation.render import notes, quoting
from ctxkeep.conversation.screener import Screened
from ctxkeep.conversation.view import View

Folds = tuple[tuple[int, Part], ...]


def baseline(log: Log, settings: Settings) -> list[Item]:
    """The latest replies and tool calls, newest first."""
    if not settings.baseline_enabled:
        return []
    items = log.latest("reply", settings.baseline_replies)
    items += log.latest("tool", settings.baseline_tools)
    return sorted(items, key=lambda item: -log.position[item.identity])


def picks(screened: Screened, view: View, settings: Settings) -> list[Item]:
    """A model's picks all count. Guesses share one section, as most of them are wrong."""
    wanted = [i for i in screened.wanted if i.kind != "user" or i.identity in view.absent]
    if not screened.guessed:
        return wanted
    room, kept = settings.max_section_bytes, []
    for item in wanted:
        if (length := min(size(quoting.body(item)), settings.max_section_bytes)) <= room:
            kept.append(item)
            room -= length
    return kept


def folds(
    log: Log, view: View, settings: Settings, picked: Collection[int], overhead: int
) -> Folds:
    at_input = log.items[-1].kind == "user"
    spared = {*picked, *(item.identity for item in baseline(log, settings))}
    candidates = view.candidates(spared)
    total, budget = view.total + overhead, settings.context_budget
    if at_input and settings.cache_hit_price == 1:
        chosen = [c for c in candidates if c.identity not in view.picked]
    else:
        candidates = [c._replace(busy=True) if c.identity in view.picked else c for c in candidates]
        chosen = folding.worthwhile(candidates, view.cached(), settings.cache_hit_price)
        if budget and folding.nears(total - sum(c.gain for c in chosen), budget):
            chosen = folding.to_fit(candidates, total, budget) or chosen
    return tuple((candidate.identity, candidate.part) for candidate in chosen)


def auto_note(log: Log, view: View, settings: Settings) -> Note | None:
    recent = notes.recent(log, settings).items()
    changed = {kind: items for kind, items in recent if items != view.last_section(kind)}
    listed = _unlisted(log, view, settings, ())
    return Note(listed, changed) if listed or changed else None


def release_note(
    log: Log,
    view: View,
    settings: Settings,
    wanted: list[Item],
    leaving: Folds,
    store: Callable[[Item], bool],
) -> Note | None:
    """The catalogue begins with the first fold: until then no number is of any use."""
    quoted = {identity for _, note in view.shown(leaving) for identity in note.released}
    released = {
        item.identity: item
        for item in wanted
        if item.identity in view.absent and item.identity not in quoted
    }
    at_input = log.items[-1].kind == "user"
    listed = (
        _unlisted(log, view, settings, leaving) if at_input and (view.absent or leaving) else ()
    )
    stored = [
        identity
        for identity, item in released.items()
        if size(quoting.body(item)) > settings.max_section_bytes and store(item)
    ]
    return Note(listed, {}, tuple(released), tuple(stored)) if listed or released else None


def _unlisted(log: Log, view: View, settings: Settings, leaving: Folds) -> tuple[int, ...]:
    """Lines for the items since the last ones. A stub is its item's line, and is not repeated."""
    start = next((position for position, note in view.shown(leaving) if note.listed), 0)
    folding_now = set(leaving)
    unlisted = (
        item
        for item in reversed(log.items[start:-1])
        if not any(
            (item.identity, part) in view.stubs or (item.identity, part) in folding_now
            for part in PARTS[item.kind]
        )
    )
    return notes.listing(unlisted, settings)
