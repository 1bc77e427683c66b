"""Release mode: results are digested, old items are folded, and what an input needs comes back."""

from collections.abc import Collection

from msgspec.structs import replace

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.size import size
from ctxkeep.conversation.decisions import Decision, Folds, Note
from ctxkeep.conversation.digests import digest_results
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.policy import folding
from ctxkeep.conversation.policy.baseline import baseline
from ctxkeep.conversation.render import quoting
from ctxkeep.conversation.screener import Screened
from ctxkeep.conversation.screening import Screening
from ctxkeep.conversation.store import ConversationStore
from ctxkeep.conversation.view import View


class ReleaseMode:
    """Makes the decision for each request. The policy chooses the folds."""

    def __init__(
        self, store: ConversationStore, screening: Screening, settings: Settings, digests: bool
    ) -> None:
        self._store, self._screening, self._settings = store, screening, settings
        self._digests = digests

    def decide(self, blank: Decision, view: View, overhead: int, deadline: Deadline) -> Decision:
        """Fill in the digests, the folds, the screener's picks and the note."""
        settings = self._settings
        digested = digest_results(view, self._store, settings, deadline) if self._digests else ()
        pressed = folding.nears(view.total + overhead, settings.context_budget)
        folds = self._folds(view, (), overhead)
        if not view.grew:  # a retry, which only a new budget may change
            new_budget = view.budget != settings.context_budget
            return replace(blank, folded=folds) if pressed and new_budget else blank

        picks: list[Item] = []
        if view.opens_turn and (folds or view.absent) and self._screening.enabled:
            screened = self._screening.latest_input(view.log, deadline)
            picks = self._picks(screened, view)
            if screened.fallback and not pressed:
                folds = ()
        picked = tuple(item.identity for item in picks)
        if picked:
            folds = self._folds(view, picked, overhead)
        wanted = baseline(view.log, settings) + picks if view.opens_turn else []
        note = self._note(view, wanted, folds, deadline)
        return replace(blank, digested=digested, folded=folds, picked=picked, note=note)

    def _folds(self, view: View, picked: Collection[int], overhead: int) -> Folds:
        spared = {*picked, *(item.identity for item in baseline(view.log, self._settings))}
        chosen = folding.choose_folds(view.snapshot(spared, overhead))
        return tuple((candidate.identity, candidate.part) for candidate in chosen)

    def _picks(self, screened: Screened, view: View) -> list[Item]:
        """The screener's items that are to be sent whole.

        All that a model picked count. Of word ranking's, which are mostly wrong, only as many as
        fit in one section do.
        """
        wanted = view.log.present(item.identity for item in screened.wanted)
        wanted = [item for item in wanted if item.kind != "user" or item.identity in view.absent]
        if not screened.guessed:
            return wanted
        room = cap = self._settings.max_section_bytes
        kept = []
        for item in wanted:
            if (length := min(size(quoting.body(item)), cap)) <= room:
                kept.append(item)
                room -= length
        return kept

    def _note(
        self, view: View, wanted: list[Item], leaving: Folds, deadline: Deadline
    ) -> Note | None:
        """The note that quotes the wanted items that are folded, and lists the new ones.

        The catalogue begins with the first fold: until then no number is of any use.
        """
        quoted = {identity for _, note in view.shown(leaving) for identity in note.released}
        released = {
            item.identity: item
            for item in wanted
            if item.identity in view.absent and item.identity not in quoted
        }
        listed = view.unlisted(leaving) if view.opens_turn and (view.absent or leaving) else ()
        archive = self._store.archiver(deadline)
        stored = [
            identity
            for identity, item in released.items()
            if size(quoting.body(item)) > self._settings.max_section_bytes and archive(item)
        ]
        return Note(listed, {}, tuple(released), tuple(stored)) if listed or released else None
