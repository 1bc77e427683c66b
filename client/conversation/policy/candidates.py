"""Reads from a view what could be folded, and which names the stubs are to keep."""

from ctxkeep.common.text.size import size
from ctxkeep.conversation.decisions import Folds, Spans
from ctxkeep.conversation.facts import LEAST_GAIN
from ctxkeep.conversation.items import TEXT_PARTS, Piece
from ctxkeep.conversation.policy import folding, names, outcomes
from ctxkeep.conversation.policy.folding import Candidate
from ctxkeep.conversation.render import catalogue
from ctxkeep.conversation.tool_rules import FETCH_TOOLS, is_ours
from ctxkeep.conversation.view import View

RESERVE = "thinking", "media"  # parts that fold only for the budget
NAMES_SHARE = 0.04  # of a text, the usual size of the names that its stub keeps


def candidates(view: View, reserve: bool) -> list[Candidate]:
    """What may be folded, in order. With `reserve`, also what only the budget can claim."""
    pieces = [*view.facts.stub_sizes]
    if not reserve:
        pieces = [piece for piece in pieces if piece not in view.folded and piece[1] not in RESERVE]
    if "note" in view.facts.foldable:
        pieces += [(anchor, "note") for anchor in view.notes]
    found = {piece: _candidate(view, piece) for piece in pieces if _may_fold(view, piece)}
    worthy = (c for piece, c in found.items() if c.gain >= LEAST_GAIN or _refers(view, piece))
    return sorted(worthy, key=lambda candidate: candidate.position)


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
            lasting = (part for part in parts if (item.identity, part) not in view.facts.stub_sizes)
            texts += map(item.readable, lasting)
    return set[str]().union(*map(view.facts.names_in, texts))


def _is_ordinary(view: View, piece: Piece) -> bool:
    """Whether the piece is one that folds when that lowers the bill, and has not folded yet."""
    return piece in view.facts.stub_sizes and piece[1] not in RESERVE and piece not in view.folded


def _may_fold(view: View, piece: Piece) -> bool:
    """The latest step stays. So does this turn's thinking, which providers need back."""
    (identity, part), log = piece, view.log
    position = log.position[identity]
    turn = log.inputs[-1] if log.inputs else 0
    if identity in view.dropped or position < view.facts.compacted:
        return False
    if part == "note":
        return position < turn or log.steps[-1] - log.steps[position] >= folding.RECENT_STEPS
    if position >= log.latest_step:
        return False
    return part != "thinking" or position < turn


def _candidate(view: View, piece: Piece) -> Candidate:
    (identity, part), log, files = piece, view.log, view.facts.files
    position, length = log.position[identity], view.size_of(piece)
    age = log.steps[-1] - log.steps[position]
    if part == "note":
        in_this_turn = not log.inputs or position >= log.inputs[-1]
        return Candidate(identity, part, position, length, age, age, reserve=in_this_turn)
    gain = length - view.facts.stub_sizes[piece]
    if not _is_ordinary(view, piece):  # thinking, media, or the names in a stub
        return Candidate(identity, part, position, gain, age, age, reserve=True)
    used = files.last_use(piece)
    content: folding.TextRole = "other"
    if is_ours(log[identity].tool, FETCH_TOOLS):
        content = "fetched"
    elif used is not None and part == "result" and files.is_read(identity):
        content = "file"
    elif used is not None and (part == "arguments" or _refers(view, piece)):
        content = "change"
    unused = age if used is None else log.steps[-1] - used
    gain -= int(min(names.MOST_BYTES, NAMES_SHARE * log[identity].part_size(part)))
    referrers = tuple(
        (who, _restored(view, who, piece))
        for who in view.referrers.get(piece, ())
        if (who, "result") not in view.folded
    )
    edited = content in ("file", "change") and files.is_edited(piece)
    return Candidate(identity, part, position, gain, age, unused, content, False, referrers, edited)


def _refers(view: View, piece: Piece) -> bool:
    """Whether this is a result with references, which grows if a source folds without it."""
    how = view.abridged.get(piece[0])
    return piece[1] == "result" and _is_ordinary(view, piece) and bool(how and how.repeats)


def _restored(view: View, identity: int, source: Piece) -> int:
    """The bytes that a result gets back if the source folds."""
    lines = view.log[identity].text.split("\n")
    repeats = (r for r in view.abridged[identity].repeats if (r.source, r.part) == source)
    return sum(size("\n".join(lines[repeat.start : repeat.stop])) for repeat in repeats)
