"""Decides what new results can leave out because the request shows it already."""

from collections.abc import Collection, Mapping

from ctxkeep.common.commands.shell import matches
from ctxkeep.conversation.decisions import Abridgement
from ctxkeep.conversation.items import Item, Piece
from ctxkeep.conversation.policy.repeats import LEAST_HIDDEN, LONGEST_TEXT, Lines, find_repeats
from ctxkeep.conversation.render.references import with_paths_once
from ctxkeep.conversation.tool_rules import FETCH_TOOLS, is_ours
from ctxkeep.conversation.view import View

LEAST_PATHS_GAIN = 300  # characters


def abridgements(
    view: View, new: list[Item], awaiting_digest: Collection[int] = ()
) -> dict[int, Abridgement]:
    """By identity, how to shorten these results, which the model has not seen yet."""
    found: dict[int, Abridgement] = {}
    rewritten = {*view.digested, *view.altered, *awaiting_digest}  # these lack their own lines
    for item in new:
        if (
            item.kind == "tool"
            and LEAST_HIDDEN <= len(item.text) <= LONGEST_TEXT
            and item.identity not in rewritten
            and view.may_change(item, "result")
            and not is_ours(item.tool, FETCH_TOOLS)
            and not matches(
                view.facts.calls[item.identity].command, view.settings.verbatim_commands
            )
        ):
            sources = _sources(view, item, rewritten, view.abridged | found)
            how = Abridgement(find_repeats(item.text, sources), _repeats_paths(view, item))
            if how != Abridgement():
                found[item.identity] = how
    return found


def _sources(
    view: View, item: Item, rewritten: Collection[int], abridged: Mapping[int, Abridgement]
) -> dict[Piece, Lines]:
    """The lines that the request shows before this item's result, and that it may refer to."""
    facts, sources = view.facts, {}
    for piece in facts.sources:
        if piece == (item.identity, "result"):
            break
        is_shown = piece not in view.folded and view.log.position[piece[0]] >= facts.compacted
        if is_shown and facts.files.may_refer(item.identity, piece):
            identity, part = piece
            if part == "arguments":
                sources[piece] = facts.lines(piece, ())
            elif identity not in rewritten:
                how = abridged.get(identity)
                sources[piece] = facts.lines(piece, how.repeats if how else ())
    return sources


def _repeats_paths(view: View, item: Item) -> bool:
    """Whether a search's lines of context spend much on saying their path again."""
    if view.facts.files.is_read(item.identity):
        return False
    shorter = "\n".join(with_paths_once(item.text.split("\n")))
    return len(item.text) - len(shorter) >= LEAST_PATHS_GAIN
