"""Translates for a host that keeps our edits in its own log, or that has compacted it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ctxkeep.conversation.decisions import Abridgement, Change, Repeat
from ctxkeep.conversation.edits import Edits, Replacement
from ctxkeep.conversation.items import Part, Piece
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.view import View


class References(NamedTuple):
    """How a result was abridged, for a host to keep in its own log. It names items by key."""

    repeats: tuple[tuple[int, int, str, Part, int], ...]  # as `Repeat`, with its source's key
    paths_once: bool


class Surface(NamedTuple):
    """The keys of the items that a host with its own log no longer sends whole."""

    stubbed: Collection[str] = ()  # the result or the reply is a stub of ours
    dropped: Collection[str] = ()  # gone from the request
    altered: Collection[str] = ()  # the host has shortened the result itself
    abridged: Collection[str] | None = None  # it has our references; None: the host takes none
    stubbed_arguments: Collection[str] = ()
    references: Mapping[str, References] = {}  # of the `abridged` results, if it keeps them


def changes_in(surface: Surface, view: View) -> Change:
    """What the host's log has and the view lacks. A fork inherits edits that it did not decide."""
    if not any(surface):
        return Change()
    dropped, altered, abridged = [], [], {}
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
        elif inherited and item.key in surface.references:
            abridged[identity] = _abridgement(surface.references[item.key], surface, view)
        elif (inherited or item.key in surface.altered) and identity not in view.altered:
            altered.append(identity)
    return Change(
        abridged=abridged, folded=tuple(stubbed), dropped=tuple(dropped), altered=tuple(altered)
    )


def references_of(how: Abridgement, log: Log) -> References:
    """An abridgement, in the form that a host keeps."""
    repeats = ((r.start, r.stop, log[r.source].key, r.part, r.place or 0) for r in how.repeats)
    return References(tuple(repeats), how.paths_once)


def _abridgement(kept: References, surface: Surface, view: View) -> Abridgement:
    """The references that still stand. The others were undone when their sources left."""
    repeats = []
    for start, stop, key, part, place in kept.repeats:
        stubbed = surface.stubbed_arguments if part == "arguments" else surface.stubbed
        if (
            (source := view.facts.calls_by_key.get(key))
            and key not in stubbed
            and key not in surface.dropped
        ):
            repeats.append(Repeat(start, stop, source, part, place))
    return Abridgement(tuple(repeats), kept.paths_once)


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
