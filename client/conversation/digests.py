"""Replaces long tool results by their digests, when they arrive or as soon after as it can."""

from typing import NamedTuple

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.output.capture import SHORT
from ctxkeep.common.settings import Settings
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.store import ConversationStore
from ctxkeep.conversation.tool_rules import should_digest
from ctxkeep.conversation.view import View


class Digested(NamedTuple):
    """The identities of the results that got a digest, and of those that still wait for one."""

    done: tuple[int, ...] = ()
    owed: tuple[int, ...] = ()


class Digests:
    """The digests of one conversation. Once at hand, a digest stays so, whatever the store does."""

    def __init__(self, store: ConversationStore, settings: Settings, enabled: bool) -> None:
        self.texts: dict[int, str] = {}  # by identity
        self._store, self._settings, self._enabled = store, settings, enabled
        self._whole: set[int] = set()  # need no digest, or were erased

    def recall(self, view: View, deadline: Deadline) -> None:
        """Put into the view the digests that an earlier process showed."""
        missing = self._missing(view)
        self._fetch(missing, deadline)
        for item in missing:
            view.digest(item.identity)

    def due(self, view: View, unsigned: bool) -> list[Item]:
        """The results that should have a digest and have none, oldest first.

        `unsigned` says that the request leaves out its signed reasoning in any case.
        """
        log = view.log
        new = log.items[view.decided :] if self._enabled else []
        if view.bound and not view.decided and not unsigned:  # older ones were signed as they are
            new = new[log.latest_step :]
        long = [
            item
            for item in new
            if item.kind == "tool"
            and len(item.text) > SHORT
            and should_digest(item.describe(), item.text, self._settings)
            and view.may_change(item, "result")
        ]
        waiting = [*log.present(view.owed), *self._missing(view), *long]
        return [item for item in waiting if self._wants(item, view)]

    def make(self, view: View, due: list[Item], first: int, deadline: Deadline) -> Digested:
        """Put into the view the digests that are `due`, from position `first` on, newest first."""
        now = [item for item in reversed(due) if view.log.position[item.identity] >= first]
        self._fetch([item for item in now if item.identity not in view.digested], deadline)
        done = tuple(item.identity for item in now if item.identity in self.texts)
        for identity in done:
            view.digest(identity)
        settled = {*done, *self._whole}
        return Digested(done, tuple(i.identity for i in due if i.identity not in settled))

    def _missing(self, view: View) -> list[Item]:
        items = view.log.present(view.digested - self.texts.keys())
        return [item for item in items if self._wants(item, view)]

    def _wants(self, item: Item, view: View) -> bool:
        return item.identity not in self._whole and not view.is_folded((item.identity, "result"))

    def _fetch(self, items: list[Item], deadline: Deadline) -> None:
        if items := [item for item in items if item.identity not in self.texts]:
            for identity, text in self._store.digests(items, deadline).items():
                if text is None:
                    self._whole.add(identity)
                else:
                    self.texts[identity] = text
