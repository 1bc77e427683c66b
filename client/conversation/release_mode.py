"""Release mode: results are shortened, old items are folded, and what an input needs comes back."""

import math
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.size import size
from ctxkeep.conversation.decisions import Abridgement, Decision, Folds, Note
from ctxkeep.conversation.digests import Digests
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.policy import folding
from ctxkeep.conversation.policy.baseline import baseline
from ctxkeep.conversation.render import quoting
from ctxkeep.conversation.screener import Screened
from ctxkeep.conversation.screening import Screening
from ctxkeep.conversation.store import ConversationStore
from ctxkeep.conversation.survey import Survey
from ctxkeep.conversation.tool_rules import FETCH_TOOLS, is_ours
from ctxkeep.conversation.view import View

MOST_MEDIA = 8  # items whose images one request gets back


class Occasion(NamedTuple):
    """What is known of a request besides its items."""

    overhead: int  # bytes that belong to no item
    room: int | None  # the budget, in bytes
    references: bool  # the host can restore a result that it has shortened


class _Folding(NamedTuple):
    folds: Folds = ()
    spare: float = math.inf  # bytes that the budget leaves for names and a note


class ReleaseMode:
    """Makes the decision for each request. The policy chooses the folds."""

    def __init__(
        self, store: ConversationStore, screening: Screening, digests: Digests, settings: Settings
    ) -> None:
        self._store, self._screening, self._settings = store, screening, settings
        self._digests = digests
        self._survey: Survey | None = None

    def decide(
        self, blank: Decision, view: View, occasion: Occasion, deadline: Deadline
    ) -> Decision:
        """Fill in the digests, the references, the folds, the screener's picks and the note.

        `blank` owes every digest that is due.
        """
        if self._survey is None or self._survey.view is not view:
            self._survey = Survey(view, self._settings)
        survey, log = self._survey, view.log
        # Under bound reasoning only the latest step can change, until the reasoning can go.
        may_rewrite = not view.bound or (log.at_input and "signature" in view.foldable)
        first = 0 if may_rewrite or blank.unsigned else log.latest_step
        digested = self._digests.make(view, log.present(blank.owed), first, deadline)
        late = any(log.position[identity] < log.latest_step for identity in digested.done)
        unsigned = blank.unsigned or (view.bound and late)
        decision = replace(blank, digested=digested.done, owed=digested.owed, unsigned=unsigned)
        if deadline.cancelled or deadline.left <= 0:  # no more could be put on record
            return decision
        if view.grew and occasion.references:
            decision = replace(decision, abridged=self._abridge(survey, digested.owed))
        # A retry is the same request, unless a new budget must be met.
        new_budget = view.last and view.last.budget != blank.budget
        if view.grew or (new_budget and _is_pressed(view, occasion)):
            decision = self._fold_and_release(decision, survey, occasion, may_rewrite, deadline)
        return replace(decision, unsigned=True) if view.bound and decision.folded else decision

    def _abridge(self, survey: Survey, owed: Collection[int]) -> dict[int, Abridgement]:
        """Put references into the results that the model has not seen yet."""
        view, found = survey.view, {}
        for item in view.log.items[max(view.decided, view.log.latest_step) :]:
            whole = view.has_own_lines(item.identity) and item.identity not in owed
            if (
                item.kind == "tool"
                and whole
                and view.may_change(item, "result")
                and not is_ours(item.tool, FETCH_TOOLS)
                and (how := survey.abridgement(item))
            ):
                found[item.identity] = how
                view.abridge(item.identity, how, self._settings.language)
        return found

    def _fold_and_release(
        self,
        decision: Decision,
        survey: Survey,
        occasion: Occasion,
        may_rewrite: bool,
        deadline: Deadline,
    ) -> Decision:
        view = survey.view
        choose = partial(self._choose, survey, occasion, decision.time, may_rewrite)
        folds, spare = choose(())
        picks: list[Item] = []
        if view.opens_turn and (folds or view.absent) and self._screening.enabled:
            screened = self._screening.latest_input(view.log, deadline)
            picks = self._picks(screened, view)
            if screened.fallback and not _is_pressed(view, occasion):
                folds = ()
        picked = tuple(item.identity for item in picks)
        if picked and folds:
            folds, spare = choose(picked)
        note = None
        if view.grew:
            wanted = baseline(view.log, self._settings) + picks if view.opens_turn else []
            quoted, spare = self._fitting(self._out_of_sight(view, wanted, folds), spare)
            note = self._note(view, quoted, folds, deadline)
        names = survey.names(folds, spare) if folds else {}
        return replace(decision, folded=folds, names=names, picked=picked, note=note)

    def _choose(
        self,
        survey: Survey,
        occasion: Occasion,
        now: float | None,
        may_rewrite: bool,
        picked: Collection[int],
    ) -> _Folding:
        view, log = survey.view, survey.view.log
        pressed = _is_pressed(view, occasion)
        may_fold = may_rewrite and (pressed or not view.bound)
        if not view.last:  # with none on record, the last request is taken to have been untouched
            view.cache.send(log.latest_step, 0, now)
        reserve = pressed or view.tariff.hit == 1
        snapshot = folding.Snapshot(
            candidates=survey.candidates(reserve) if may_fold else (),
            baseline={item.identity for item in baseline(log, self._settings)},
            picked={*view.picked, *picked},
            sizes=view.sizes,
            cached=view.cache.length(now),
            marks=view.cache.marks(log.items),
            total=view.total + occasion.overhead,
            at_input=log.items[-1].kind == "user",
            tariff=view.tariff,
            room=occasion.room,
            bound=view.bound,
        )
        chosen = folding.choose_folds(snapshot)
        folds = tuple((fold.identity, fold.part) for fold in chosen)
        return _Folding(folds, folding.spare_room(snapshot, chosen))

    def _picks(self, screened: Screened, view: View) -> list[Item]:
        """The screener's items that are to be sent whole.

        All that a model picked count. Of word ranking's, which are mostly wrong, only as many as
        fit in one section do.
        """
        wanted = view.log.present(item.identity for item in screened.wanted)
        wanted = [item for item in wanted if item.kind != "user" or item.identity in view.absent]
        if not screened.guessed:
            return wanted
        return self._fitting(wanted, self._settings.max_section_bytes)[0]

    def _fitting(self, items: list[Item], room: float) -> tuple[list[Item], float]:
        """The items whose quotes fit in so many bytes, and the bytes that are then left."""
        kept = []
        for item in items:
            if (length := min(size(quoting.body(item)), self._settings.max_section_bytes)) <= room:
                kept.append(item)
                room -= length
        return kept, room

    def _out_of_sight(self, view: View, wanted: list[Item], leaving: Folds) -> list[Item]:
        """The wanted items that are neither in their place nor quoted in a note that stays."""
        quoted = {identity for _, note in view.shown(set(leaving)) for identity in note.released}
        absent = (i for i in wanted if i.identity in view.absent and i.identity not in quoted)
        return list(dict.fromkeys(absent))

    def _note(
        self, view: View, quoted: list[Item], leaving: Folds, deadline: Deadline
    ) -> Note | None:
        """The note that quotes these items, and brings back the images that were asked for.

        Stubs are the catalogue. Only where the cache saves nothing does a note list the rest.
        """
        lists = view.opens_turn and view.tariff.hit == 1 and (view.absent or leaving)
        listed = view.unlisted(leaving) if lists else ()
        released = tuple(item.identity for item in quoted)
        archive, cap = self._store.archiver(deadline), self._settings.max_section_bytes
        stored = tuple(
            i.identity for i in quoted if size(quoting.body(i)) > cap and archive(i, cap)
        )
        asked = dict.fromkeys(_asked_for(view))
        media = tuple(i for i in asked if (i, "media") in view.replaced)[:MOST_MEDIA]
        return Note(listed, {}, released, stored, media) if listed or released or media else None


def _is_pressed(view: View, occasion: Occasion) -> bool:
    return folding.nears(view.total + occasion.overhead, occasion.room)


def _asked_for(view: View) -> list[int]:
    """The items that new calls of context_release name. Their replies can hold only text."""
    log, asked = view.log, []
    for call in log.items[max(view.decided, log.latest_step) :]:
        if not call.number:
            arguments = call.parsed_arguments()
            numbers = [*reversed(log.numbered)] if arguments.get("all") else arguments.get("ids")
            for number in numbers if isinstance(numbers, list) else ():
                if isinstance(number, int) and number in log.numbered:
                    asked.append(log.numbered[number].identity)
    return asked
