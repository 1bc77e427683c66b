"""Holds the digests of one conversation's long results, and says which results still need one."""

from collections.abc import Callable

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.output.capture import SHORT
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.store import ConversationStore
from ctxkeep.conversation.tool_rules import should_digest
from ctxkeep.conversation.view import View


class Digests:
    """Once at hand, a digest stays so, whatever the store does."""

    def __init__(self, store: ConversationStore, wanted: Callable[[Item], bool]) -> None:
        self.texts: dict[int, str] = {}  # by identity
        self.whole: set[int] = set()  # need no digest, or were erased
        self._store, self._wanted = store, wanted

    def fetch(self, items: list[Item], deadline: Deadline) -> tuple[int, ...]:
        """Get these results' digests from the store. Returns the identities that then have one."""
        if lacking := [item for item in items if item.identity not in self.texts]:
            for identity, text in self._store.digests(lacking, deadline).items():
                if text is None:
                    self.whole.add(identity)
                else:
                    self.texts[identity] = text
        return tuple(item.identity for item in items if item.identity in self.texts)

    def missing(self, view: View) -> list[Item]:
        """The results whose digests an earlier process showed, and this one lacks."""
        return self._unsettled(view.log.present(view.digested - self.texts.keys()), view)

    def due(self, view: View, unsigned: bool) -> list[Item]:
        """The results that should have a digest and have none, oldest first.

        `unsigned` says that the request leaves out its signed reasoning in any case.
        """
        log = view.log
        new = log.items[view.decided :]
        if view.bound and not view.decided and not unsigned:  # older ones were signed as they are
            new = new[log.latest_step :]
        long = [
            item
            for item in new
            if item.kind == "tool"
            and len(item.text) > SHORT
            and self._wanted(item)
            and should_digest(item.describe(), item.text, view.settings)
            and view.may_change(item, "result")
        ]
        waiting = log.present(view.last.awaiting_digest if view.last else ())
        return self._unsettled([*waiting, *self.missing(view), *long], view)

    def _unsettled(self, items: list[Item], view: View) -> list[Item]:
        unfolded = (item for item in items if (item.identity, "result") not in view.folded)
        return [item for item in unfolded if item.identity not in self.whole]
