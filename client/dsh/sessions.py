"""Plans for this host, which keeps our changes in its log. bundle/history.js reads that log."""

from collections.abc import Mapping

from ctxkeep.common.text.size import size
from ctxkeep.conversation import Edits, Replacement
from ctxkeep.plugin.channel import HostRequest, Json
from ctxkeep.plugin.sessions import Session, SessionRules, compacting

_HEADROOM = 65_536


def _compacts_at(window: int, max_tokens: int) -> int:
    return min(window * 4 // 5, window - max_tokens - _HEADROOM)


def _plan(session: Session, request: Json, host_request: HostRequest) -> Json:
    """The replacements and notes that the host's log does not have yet."""
    edits = session.plan(host_request) or Edits()
    noted = set(session.state["noted"])
    notes = [note for note in edits.notes if note.anchor.key not in noted]
    return {
        "folds": _lacking(edits, session),
        "notes": [{"anchor": note.anchor.key, "text": note.text} for note in notes],
    }


def _lacking(edits: Edits, session: Session) -> list[Json]:
    """The replacements that the host's log does not have yet."""
    abridged, stubbed = session.state["abridged"], set(session.state["stubbed"])
    return [
        {"message": new.item.message, "text": new.text}
        for new in edits.replacements
        if new.item.key not in stubbed and _is_due(new, abridged, session)
    ]


def _is_due(new: Replacement, abridged: Mapping[str, int], session: Session) -> bool:
    """Whether the log lacks this replacement. `abridged` has the bytes of each that it has.

    References that missed their request are passed over: the model has seen the whole text.
    """
    if new.folded:
        return True
    if new.item.key in abridged:
        return abridged[new.item.key] != size(new.text)
    latest = next(item for item in reversed(session.items) if item.kind != "user")
    return new.item.step == latest.step


def _store(session: Session, request: Json, host_request: HostRequest) -> Json:
    """Store what the host has just compacted away, and restore the results that referred to it."""
    now, until = session.on_demand(), compacting(host_request)
    now.store_absent(deadline=until)
    return {"folds": _lacking(now.in_force(deadline=until), session)}


RULES = SessionRules({"plan": _plan, "store": _store}, _compacts_at, lends_model=True)
