"""Translates for a host that keeps our edits in its own log, as DeepSeek Harness does."""

from collections.abc import Collection
from typing import NamedTuple

from ctxkeep.conversation.decisions import Change
from ctxkeep.conversation.edits import Edits, Replacement
from ctxkeep.conversation.view import View


class Surface(NamedTuple):
    """The keys of the items that a host with its own log no longer sends whole."""

    stubbed: Collection[str] = ()  # the result is a stub of ours
    dropped: Collection[str] = ()  # gone from the request
    altered: Collection[str] = ()  # the host has shortened the result itself
    abridged: Collection[str] | None = None  # it has our references; None: the host takes none


def changes_in(surface: Surface, view: View) -> Change:
    """What the host's log has and the view lacks. A fork inherits edits that it did not decide."""
    dropped, stubbed, altered = [], [], []
    for item in view.log.items:
        identity = item.identity
        inherited = item.key in (surface.abridged or ()) and identity not in view.abridged
        if item.key in surface.dropped and identity not in view.dropped:
            dropped.append(identity)
        elif (identity, "result") in view.folded:
            continue
        elif item.key in surface.stubbed:
            stubbed.append(identity)
        elif (inherited or item.key in surface.altered) and identity not in view.altered:
            altered.append(identity)
    return Change(
        folded=tuple((identity, "result") for identity in stubbed),
        dropped=tuple(dropped),
        altered=tuple(altered),
    )


def edits_for(surface: Surface, view: View) -> Edits:
    """The edits in force, and the whole text of each result whose references have been undone."""
    edits = view.edits()
    restored = (
        Replacement(item, "result", item.text, folded=False)
        for item in view.log.present(view.abridged.keys() - view.altered)
        if item.key in (surface.abridged or ()) and (item.identity, "result") not in view.replaced
    )
    return edits._replace(replacements=(*edits.replacements, *restored))
