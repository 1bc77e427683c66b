"""Plans for a host that lets a plugin rewrite each request. js/conversation.js applies them."""

from collections.abc import Callable

from ctxkeep.conversation import Edits
from ctxkeep.plugin.channel import HostRequest, Json
from ctxkeep.plugin.sessions import Session, SessionRules, compacting


def rules(compacts_at: Callable[[int, int], int], *, lends_model: bool) -> SessionRules:
    """The rules for such a host's sessions."""
    return SessionRules({"plan": _plan, "compact": _compact}, compacts_at, lends_model)


def _plan(session: Session, request: Json, host_request: HostRequest) -> Json:
    """All edits in force, unless the host has them: it names its own by their fingerprint."""
    edits = session.plan(host_request)
    reply: Json = {"fault": session.failure}
    if edits is None or str(edits.fingerprint) == request.get("fingerprint"):
        return reply
    return reply | _listed(edits) | {"tokens": session.made_room}


def _compact(session: Session, request: Json, host_request: HostRequest) -> Json:
    """The edits that take the place of a summary, or the reason that there are none."""
    refusal, edits, tokens = session.on_demand().compact(
        request["limit"], deadline=compacting(host_request)
    )
    return {"refusal": refusal} if refusal else _listed(edits) | {"tokens": tokens}


def _listed(edits: Edits) -> Json:
    changes = [(new.item, new.part, new.text) for new in edits.replacements]
    notes = [(note.anchor, "note", note.text) for note in edits.notes if not note.opens_turn]
    # These add messages. So they come last, and from the end, which moves no other edit's place.
    notes += [(note.anchor, "turn", note.text) for note in edits.notes[::-1] if note.opens_turn]
    return {
        "fingerprint": str(edits.fingerprint),
        "edits": [
            {"key": item.key, "part": part, "text": text} for item, part, text in (*changes, *notes)
        ],
    }
