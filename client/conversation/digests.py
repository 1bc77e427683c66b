"""Replaces long tool results by their digests, when they arrive."""

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.settings import Settings
from ctxkeep.conversation.store import ConversationStore
from ctxkeep.conversation.tool_rules import should_digest
from ctxkeep.conversation.view import View


def digest_results(
    view: View, store: ConversationStore, settings: Settings, deadline: Deadline
) -> tuple[int, ...]:
    """Put digests into the view, and return the identities of the new ones.

    Results that an earlier process sent as digests get theirs again.
    """
    log = view.log
    again = log.present(i for i in view.undigested if (i, "result") not in view.stubs)
    view.undigested.clear()
    new = [
        item
        for item in reversed(log.items[view.decided :])
        if item.kind == "tool" and should_digest(item.tool, settings)
    ]
    for identity, text in store.digests(again + new, deadline).items():
        view.digest(log[identity], text)
    return tuple(item.identity for item in new if item.identity in view.digests)
