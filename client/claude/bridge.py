"""The bridge for Claude Code."""

from ctxkeep.claude import compaction, history, results
from ctxkeep.plugin.bridge import Adapter, serve
from ctxkeep.plugin.sessions import SessionRules

_SESSIONS = SessionRules(
    foldable=("result", "arguments", "reply"),
    plan=None,  # what the host has sent is fixed until it compacts
    compacts_at=lambda window, _: window,
    lends_model=False,
    compact=compaction.answer,
    longest_release=40_000,
    read=history.read,
)


def main() -> None:
    """Serve the host on standard input and output, until it goes."""
    serve(Adapter("claude", results.replacement, _SESSIONS))


if __name__ == "__main__":
    main()
