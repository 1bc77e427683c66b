"""Puts references into a new result, for the lines that the request shows already."""

from ctxkeep.claude.history import History
from ctxkeep.claude.rows import Abridged
from ctxkeep.plugin.abilities import edits_unread_files
from ctxkeep.plugin.channel import HostRequest, Json
from ctxkeep.plugin.sessions import Session

_LONGEST = 45_000  # characters of a result; the host keeps 100,000 of JSON for a plugin in one row
_LATEST = 50  # results that a summary can leave in the request


def answer(session: Session, request: Json, host_request: HostRequest) -> Json:
    """The text for the new result's place, and the record that the transcript is to keep of it."""
    state, last = session.state, session.items[-1] if session.items else None
    if not last or last.key != state["new"]["results"][0]["id"] or len(last.text) > _LONGEST:
        return {}
    if last.tool == "Read" and not edits_unread_files(state["model"]):
        return {}
    if not (shorter := session.on_demand().refer()):
        return {}
    history: History = state["history"]
    record = history.abridged[last.key] = Abridged(last.key, last.text, shorter[1])
    return {"text": shorter[0], "record": record}


def originals(state: Json) -> dict[str, str]:
    """By call, the whole text of the latest results that have references."""
    history: History = state["history"]
    return {call: history.abridged[call].text for call in list(state["references"])[-_LATEST:]}
