"""Puts references into a new result, for the lines that the request shows already."""

import math

from ctxkeep.claude.history import History
from ctxkeep.claude.rows import Abridged, Call
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.render.catalogue import call_name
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
    if _could_mislead(history, last.key, {source for _, _, source, _, _ in shorter[1].repeats}):
        return {}
    record = history.abridged[last.key] = Abridged(last.key, last.text, shorter[1])
    return {"text": shorter[0], "record": record}


def _could_mislead(history: History, new: str, sources: set[str]) -> bool:
    """Whether "the previous `X`" could be taken for another call.

    That is so if parallel calls with such a name have ended in another order than they were made.
    """

    def name(call: Call) -> str:
        return call_name(
            Item(kind="tool", text="", message=0, tool=call.tool, arguments=call.arguments)
        )

    def ended(call: Call) -> float:
        known = history.results.get(call.id)
        return known[0] if known else len(history.results) if call.id == new else math.inf

    steps = [history.calls_beside(call) for call in (new, *sources)]
    names = {name(call) for step in steps for call in step if call.id in sources}
    orders = ([ended(c) for c in step if c.id == new or name(c) in names] for step in steps)
    return any(order != sorted(order) for order in orders)


def originals(state: Json) -> dict[str, str]:
    """By call, the whole text of the latest results that have references."""
    history: History = state["history"]
    return {call: history.abridged[call].text for call in list(state["references"])[-_LATEST:]}
