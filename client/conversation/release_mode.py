"""Release mode: results are shortened, old items are folded, and what an input needs comes back.

These functions only decide. The keeper calls them in order, and asks the store and the screener
in between.
"""

from collections.abc import Collection

from msgspec.structs import replace

from ctxkeep.common.text.size import size
from ctxkeep.conversation.decisions import Decision, Folds, Note
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.policy import folding
from ctxkeep.conversation.policy.baseline import baseline
from ctxkeep.conversation.policy.budget import Room
from ctxkeep.conversation.policy.candidates import candidates, names_to_keep, outcomes_to_keep
from ctxkeep.conversation.render import quoting
from ctxkeep.conversation.screener import Screened
from ctxkeep.conversation.view import View

MOST_MEDIA = 8  # items whose images one request gets back


def digests_to_make(decision: Decision, view: View) -> list[Item]:
    """Of the results that await a digest, those that this request may change, newest first."""
    log = view.log
    first = 0 if _may_rewrite(view) or decision.unsigned else log.latest_step
    first = view.decided if decision.keeps_turn else first  # the host's own change comes after that
    due = log.present(reversed(decision.awaiting_digest))
    return [i for i in due if log.position[i.identity] >= first and i.identity not in view.digested]


def with_digests(
    decision: Decision, view: View, made: tuple[int, ...], whole: Collection[int]
) -> Decision:
    """The decision with the digests that were `made`. The results in `whole` need none."""
    is_late = any(view.log.position[identity] < view.log.latest_step for identity in made)
    waiting = tuple(i for i in decision.awaiting_digest if i not in made and i not in whole)
    unsigned = decision.unsigned or (view.bound and is_late)
    return replace(decision, digested=made, awaiting_digest=waiting, unsigned=unsigned)


def may_fold(decision: Decision, view: View, room: Room) -> bool:
    """Whether to think of folds. A retry is the same request, unless a new budget must be met."""
    is_new_budget = view.last is not None and view.last.budget != decision.budget
    return view.grew or (is_new_budget and nears_budget(view, room))


def needs_screening(decision: Decision, view: View, room: Room) -> bool:
    """Whether the user has just spoken, and something is folded or about to be."""
    return view.opens_turn and bool(view.absent or _choose(view, room, decision, ())[0])


def with_folds(decision: Decision, view: View, room: Room, screened: Screened) -> Decision:
    """The decision with its folds, the screener's picks and the note."""
    picks = _picks(screened, view)
    picked = tuple(item.identity for item in picks)
    folds, spare = _choose(view, room, decision, picked)
    if screened.fallback and not nears_budget(view, room):
        folds = ()
    note = decision.note
    if view.grew:
        wanted = baseline(view.log, view.settings) + picks if view.opens_turn else []
        quoted, spare = _fitting(view, _out_of_sight(view, wanted, folds), spare)
        if made := _note(view, quoted, folds):
            note = replace(made, opens_turn=note is not None)
    return replace(_with_stubs(decision, view, folds, spare), picked=picked, note=note)


def with_compaction(decision: Decision, view: View, room: Room) -> Decision | None:
    """The decision with folds that make a summary needless. None if there are no such folds."""
    snapshot = _snapshot(view, room, decision, candidates(view, reserve=False), ())
    chosen = folding.to_compact(snapshot._replace(cached=0), room.total or snapshot.total)
    return _without_reasoning(replace(decision, compacts=True), view, snapshot, chosen)


def with_input_folds(
    decision: Decision, view: View, room: Room, is_cached: bool
) -> Decision | None:
    """The decision with the folds that are worth the reasoning at an input. None if none are."""
    found = candidates(view, reserve=False) if view.log.at_input else []
    snapshot = _snapshot(view, room, decision, found, ())._replace(
        bound=True, cached=(len(view.log.items) - 1) * is_cached, marks=None
    )
    return _without_reasoning(decision, view, snapshot, folding.choose_folds(snapshot))


def _without_reasoning(
    decision: Decision, view: View, snapshot: folding.Snapshot, chosen: list[folding.Candidate]
) -> Decision | None:
    """The decision with these folds. All reasoning goes, so in mid-turn a note opens a turn."""
    if not chosen:
        return None
    in_turn = view.log.items[-1].kind in ("tool", "user") and not view.log.at_input
    decision = _with_stubs(decision, view, _pieces(chosen), folding.spare_room(snapshot, chosen))
    note = Note(opens_turn=True, compacted=True) if in_turn else None
    return replace(decision, note=note, keeps_turn=False)


def _with_stubs(decision: Decision, view: View, folds: Folds, spare: float) -> Decision:
    """The decision with these folds, and with what their stubs keep in `spare` bytes."""
    failed, running = outcomes_to_keep(view, folds)
    return replace(
        decision,
        folded=folds,
        names=names_to_keep(view, folds, spare) if folds else {},
        failed=failed,
        running=running,
        unsigned=decision.unsigned or (view.bound and bool(folds)),
    )


def _may_rewrite(view: View) -> bool:
    """Under bound reasoning only the latest step can change, until the reasoning can go."""
    return not view.bound or (view.log.at_input and view.can_unsign)


def nears_budget(view: View, room: Room) -> bool:
    """Whether the request is close to its budget, or over it."""
    return folding.nears(view.size + room.unseen, room.total)


def _choose(
    view: View, room: Room, decision: Decision, picked: Collection[int]
) -> tuple[Folds, float]:
    """The folds, and the bytes that the budget then leaves for names and a note."""
    reserve = nears_budget(view, room) or view.tariff.hit == 1
    found = candidates(view, reserve) if _may_rewrite(view) else []
    snapshot = _snapshot(view, room, decision, found, picked)
    chosen = folding.choose_folds(snapshot)
    return _pieces(chosen), folding.spare_room(snapshot, chosen)


def _pieces(chosen: list[folding.Candidate]) -> Folds:
    return tuple((fold.identity, fold.part) for fold in chosen)


def _snapshot(
    view: View,
    room: Room,
    decision: Decision,
    found: list[folding.Candidate],
    picked: Collection[int],
) -> folding.Snapshot:
    log, now = view.log, decision.time
    # With none on record, the last request is taken to have been untouched.
    cache = view.cache if view.last else view.cache.after(log.latest_step, 0, now)
    cache = cache.refreshed(decision.refreshed)
    return folding.Snapshot(
        candidates=found,
        baseline={item.identity for item in baseline(log, view.settings)},
        picked={*view.picked, *picked},
        sizes=[0] * view.facts.compacted + view.sizes[view.facts.compacted :],
        cached=cache.length(now),
        marks=cache.marks(log.items),
        total=view.size + room.unseen,
        at_input=log.items[-1].kind == "user",
        tariff=view.tariff,
        room=room.total,
        bound=view.bound,
        keep_reasoning=view.settings.keep_reasoning,
    )


def _picks(screened: Screened, view: View) -> list[Item]:
    """The screener's items that are to be sent whole.

    All that a model picked count. Of word ranking's, which are mostly wrong, only as many as fit in
    one section do.
    """
    wanted = view.log.present(item.identity for item in screened.wanted)
    wanted = [item for item in wanted if item.kind != "user" or item.identity in view.absent]
    if not screened.guessed:
        return wanted
    return _fitting(view, wanted, view.settings.max_section_bytes)[0]


def _fitting(view: View, items: list[Item], room: float) -> tuple[list[Item], float]:
    """The items whose quotes fit in so many bytes, and the bytes that are then left."""
    kept = []
    for item in items:
        if (length := min(size(quoting.body(item)), view.settings.max_section_bytes)) <= room:
            kept.append(item)
            room -= length
    return kept, room


def _out_of_sight(view: View, wanted: list[Item], leaving: Folds) -> list[Item]:
    """The wanted items that are neither in their place nor quoted in a note that stays."""
    quoted = {identity for _, note in view.shown(set(leaving)) for identity in note.released}
    absent = (i for i in wanted if i.identity in view.absent and i.identity not in quoted)
    return list(dict.fromkeys(absent))


def _note(view: View, quoted: list[Item], leaving: Folds) -> Note | None:
    """The note that quotes these items, and brings back the images that were asked for.

    A stub says what its item was. Only where the cache saves nothing does a note list the rest.
    """
    lists = view.opens_turn and view.tariff.hit == 1 and (view.absent or leaving)
    listed = view.unlisted(leaving) if lists else ()
    released = tuple(item.identity for item in quoted)
    asked = dict.fromkeys(_asked_for(view))
    media = tuple(i for i in asked if (i, "media") in view.replaced)[:MOST_MEDIA]
    return Note(listed, released=released, media=media) if listed or released or media else None


def _asked_for(view: View) -> list[int]:
    """The items that new calls of context_release name. Their replies can hold only text."""
    log, asked = view.log, []
    for call in view.unseen:
        if not call.number:
            arguments = call.parsed_arguments()
            numbers = [*reversed(log.numbered)] if arguments.get("all") else arguments.get("ids")
            for number in numbers if isinstance(numbers, list) else ():
                if isinstance(number, int) and number in log.numbered:
                    asked.append(log.numbered[number].identity)
    return asked
