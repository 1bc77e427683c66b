"""Reads from a view what could be folded, and which names the stubs are to keep."""

from collections.abc import Iterator
from operator import attrgetter

from ctxkeep.common.text.size import size
from ctxkeep.conversation.decisions import Folds, Spans
from ctxkeep.conversation.facts import LEAST_GAIN
from ctxkeep.conversation.items import TEXT_PARTS, Piece
from ctxkeep.conversation.policy import folding, names, outcomes
from ctxkeep.conversation.policy.folding import Candidate
from ctxkeep.conversation.render import catalogue
from ctxkeep.conversation.view import View

RESERVE = "thinking", "media"  # parts that fold only for the budget
NAMES_SHARE = 0.04  # of a text, the usual size of the names that its stub keeps


def candidates(view: View, reserve: bool) -> list[Candidate]:
    """What may be folded, in order. With `reserve`, also what only the budget can claim."""
    found = [*_parts(view, reserve), *(_notes(view) if "note" in view.facts.foldable else ())]
    return sorted(found, key=attrgetter("position"))


def names_to_keep(view: View, folds: Folds, room: float) -> dict[int, Spans]:
    """The names that each of these stubs is to keep, by its place, in `room` bytes in all.

    A name is kept once, and only if the text that stays in the request lacks it.
    """
    known, kept = _lasting_names(view), {}
    for place, (identity, part) in enumerate(folds):
        if _is_ordinary(view, (identity, part)):
            text = view.log[identity].readable(part)
            spans = names.to_keep(text, known)
            chosen = [text[start:end] for start, end in spans]
            if chosen and (room := room - size(catalogue.NAMES.en + " ".join(chosen))) >= 0:
                kept[place] = spans
                known.update(chosen)
    return kept


def outcomes_to_keep(view: View, folds: Folds) -> tuple[tuple[int, ...], dict[int, Spans]]:
    """Of these calls, those that failed, and the handles of what they left running."""
    items = view.log.present(dict.fromkeys(identity for identity, _ in folds))
    calls = [item for item in items if item.kind == "tool" and item.number]
    failed = tuple(call.identity for call in calls if outcomes.says_failed(call.text))
    runs = (call for call in calls if not view.facts.files.is_read(call.identity))
    return failed, {call.identity: spans for call in runs if (spans := outcomes.handles(call.text))}


def _lasting_names(view: View) -> set[str]:
    """The names in the stubs, and in the text that never folds."""
    texts = [new.text for new in view.replaced.values() if new.folded]
    for item in view.log.items:
        if item.kind != "thinking" and item.identity not in view.dropped:
            parts = TEXT_PARTS[item.kind] or ("reply",)
            lasting = (part for part in parts if (item.identity, part) not in view.facts.pieces)
            texts += map(item.readable, lasting)
    return set[str]().union(*map(view.facts.names_in, texts))


def _is_ordinary(view: View, piece: Piece) -> bool:
    """Whether the piece is one that folds when that lowers the bill, and has not folded yet."""
    return piece in view.facts.pieces and piece[1] not in RESERVE and piece not in view.folded


def _parts(view: View, reserve: bool) -> Iterator[Candidate]:
    """The latest step stays. So does this turn's thinking, which providers need back.

    This runs over the whole history for every request, so it looks up all that it can.
    """
    log, facts, folded = view.log, view.facts, view.folded
    now, end, turn = log.steps[-1], log.latest_step, log.inputs[-1] if log.inputs else 0
    last_use, edited_files = facts.files.last_use.__getitem__, facts.files.edited
    for piece, (position, step, length, stub, files, is_fetched, is_file) in facts.pieces.items():
        identity, part = piece
        is_reserve = piece in folded or part in RESERVE  # of a stub, its names can still go
        if (is_reserve and not reserve) or not facts.compacted <= position < end:
            continue
        age, gain = now - step, (view.size_of(piece) if piece in view.replaced else length) - stub
        if is_reserve:
            is_needed = part == "thinking" and position >= turn
            if gain >= LEAST_GAIN and not is_needed and identity not in view.dropped:
                yield Candidate(identity, part, position, gain, age, age, reserve=True)
            continue
        # A result with references grows if a source folds without it.
        refers = part == "result" and identity in view.abridged and view.abridged[identity].repeats
        gain -= int(min(names.MOST_BYTES, NAMES_SHARE * length))
        if gain < LEAST_GAIN and not refers:
            continue
        role: folding.TextRole = "fetched" if is_fetched else "other"
        unused, is_edited = now - max(map(last_use, files)) if files else age, False
        if files and not is_fetched and (is_file or refers or part == "arguments"):
            role, is_edited = "file" if is_file else "change", not edited_files.isdisjoint(files)
        referrers = _referrers(view, piece) if piece in view.referrers else ()
        yield Candidate(
            identity, part, position, gain, age, unused, role, False, referrers, is_edited
        )


def _notes(view: View) -> Iterator[Candidate]:
    log = view.log
    turn = log.inputs[-1] if log.inputs else 0
    for anchor in view.notes:
        position, length = log.position[anchor], view.size_of((anchor, "note"))
        age = log.steps[-1] - log.steps[position]
        is_shown = anchor not in view.dropped and position >= view.facts.compacted
        if is_shown and length >= LEAST_GAIN and (position < turn or age >= folding.RECENT_STEPS):
            yield Candidate(anchor, "note", position, length, age, age, reserve=position >= turn)


def _referrers(view: View, source: Piece) -> tuple[tuple[int, int], ...]:
    """The results that refer to a piece, each with the bytes that it gets back if that folds."""
    return tuple(
        (who, view.facts.hidden_bytes(who, view.abridged[who])[source])
        for who in view.referrers[source]
        if (who, "result") not in view.folded
    )
