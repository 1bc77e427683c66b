"""The bridge for Claude Code."""

from ctxkeep.claude import compaction, deferral, references, results, sessions
from ctxkeep.common.deadline import STORE_TIMEOUT, Deadline
from ctxkeep.plugin.bridge import Adapter, serve
from ctxkeep.plugin.channel import HostRequest, Json
from ctxkeep.plugin.sessions import Session, SessionRules


def _record(session: Session, request: Json, host_request: HostRequest) -> Json:
    """Put the turn's requests on record."""
    until = Deadline.after(STORE_TIMEOUT, host_request.cancel)
    session.on_demand().record_requests(
        request["since"], request.get("tokens") or 0, deadline=until
    )
    return {}


# What the host has sent is fixed until it compacts, so there is no plan before each request.
_SESSIONS = SessionRules(
    {
        "refer": references.answer,
        "input": compaction.at_input,
        "compact": compaction.answer,
        "record": _record,
    },
    compacts_at=lambda window, _: window,
    lends_model=False,
    longest_release=40_000,
    read=sessions.read,
)
_OTHER_REPLIES = {"deferred": deferral.to_defer, "called": deferral.remember_call}


def main() -> None:
    """Serve the host on standard input and output, until it goes."""
    serve(Adapter("claude", results.replacement, _SESSIONS, other_replies=_OTHER_REPLIES))


if __name__ == "__main__":
    main()
