"""Translates for a host that keeps our edits in its own log, or that has compacted it."""

from collections.abc import Collection
from typing import NamedTuple

from ctxkeep.conversation.decisions import Change
from ctxkeep.conversation.edits import Edits, Replacement
from ctxkeep.conversation.items import Piece
from ctxkeep.conversation.view import View


class Surface(NamedTuple):
    """The keys of the items that a host with its own log no longer sends whole."""

    stubbed: Collection[str] = ()  # the result or the reply is a stub of ours
    dropped: Collection[str] = ()  # gone from the request
    altered: Collection[str] = ()  # the host has shortened the result itself
    abridged: Collection[str] | None = None  # it has our references; None: the host takes none
    stubbed_arguments: Collection[str] = ()


def changes_in(surface: Surface, view: View) -> Change:
    """What the host's log has and the view lacks. A fork inherits edits that it did not decide."""
    if not any(surface):
        return Change()
    dropped, altered = [], []
    stubbed: list[Piece] = []
    for item in view.log.items:
        if (identity := item.identity) in view.dropped:
            continue
        if item.key in surface.dropped:
            dropped.append(identity)
            continue
        if item.key in surface.stubbed_arguments and (identity, "arguments") not in view.folded:
            stubbed.append((identity, "arguments"))
        text: Piece = identity, "reply" if item.kind == "reply" else "result"
        inherited = item.key in (surface.abridged or ()) and identity not in view.abridged
        if text in view.folded:
            continue
        if item.key in surface.stubbed:
            stubbed.append(text)
        elif (inherited or item.key in surface.altered) and identity not in view.altered:
            altered.append(identity)
    return Change(folded=tuple(stubbed), dropped=tuple(dropped), altered=tuple(altered))


def undoes(surface: Surface, view: View) -> bool:
    """Whether the host has brought back items that it had removed, as by leaving a compaction."""
    return any(view.log[identity].key not in surface.dropped for identity in view.dropped)


def edits_for(surface: Surface, view: View) -> Edits:
    """The edits in force, and the whole text of each result whose references have been undone."""
    edits = view.edits()
    restored = (
        Replacement(item, "result", item.text, folded=False)
        for item in view.log.present(view.abridged.keys() - view.altered)
        if item.key in (surface.abridged or ()) and (item.identity, "result") not in view.replaced
    )
    return edits._replace(replacements=(*edits.replacements, *restored))
