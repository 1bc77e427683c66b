"""Decides what to fold. Pure arithmetic on sizes, ages and prices.

A fold saves the cached price of its text in every later request. It costs, once, the write price
of all that then misses the cache. So folds wait until a batch of them repays that, or until the
cache has expired.

Under signed reasoning a fold also costs the model all its earlier reasoning. So it is made only at
a user's input, and only if it frees much.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate
from math import inf, sqrt
from typing import Literal, NamedTuple

from ctxkeep.conversation.items import Part
from ctxkeep.conversation.prompt_cache import hit_length
from ctxkeep.conversation.tariffs import Tariff

# A file's text as read, a call that changed a file or its echo, or text that we were asked for.
TextRole = Literal["file", "change", "fetched", "other"]

# Folding starts when the request nears the budget, and makes room for many steps at once.
NEAR_BUDGET, AFTER_FOLDING, LEAST_RELIEF = 0.9, 0.6, 0.2
# The requests within which a fold must repay its rewrite. The conversation may end sooner, so a
# rewrite of much more than SMALL_REWRITE bytes gets the shorter horizon. A fold that costs the
# reasoning gets the longer, since the next chance to fold is far off.
LONG_HORIZON, SHORT_HORIZON, SMALL_REWRITE = 30, 18, 10_000
RECENT_STEPS = 2
# For how many steps after its last use text of TYPICAL_SIZE stays. A miss costs about the same for
# any text, while keeping it costs by the byte, so short text stays longer.
HOLDS: dict[TextRole, int] = {"file": 30, "change": 14, "fetched": 10, "other": 0}
SMALLEST_SIZE, TYPICAL_SIZE, LARGEST_SIZE = 250, 8000, 50_000
# An expired cache is a free rewrite that may not come again, and under signed reasoning the next
# chance is far off. Holds are then cut to this share.
LAST_CHANCE = 0.25
# Fetching a file back costs a write of it. So while the cache is warm, it stays until holding it
# has cost this share of that.
REFETCH_SHARE = 0.7
SMALL_PIECE = 4000  # bytes of a file that was edited; such pieces are what later edits quote
# The share of a request that a fold must free to be worth the reasoning. The request is taken to
# have at least a coding agent's usual prompt, so that a short conversation keeps its reasoning.
EXPIRED_SHARE, WARM_SHARE, USUAL_PROMPT = 0.2, 1 / 3, 60_000


class Candidate(NamedTuple):
    """A part of the request that may be folded."""

    identity: int
    part: Part
    position: int
    gain: int  # bytes saved in each request
    age: int  # assistant messages since it arrived
    unused: int  # and since the agent last worked with it
    content: TextRole = "other"
    reserve: bool = False  # folds only for the budget
    referrers: tuple[tuple[int, int], ...] = ()  # results, each with the bytes that it gets back
    edited: bool = False  # it is the text of a file that the agent has changed


class Snapshot(NamedTuple):
    """All that the policy knows of a request. Sizes are in bytes."""

    candidates: Sequence[Candidate]  # in order
    baseline: Collection[int]  # the identities that stay whatever happens
    picked: Collection[int]  # and those that the screener chose in this turn
    sizes: Sequence[int]  # of each item
    cached: int  # how many items the provider has cached
    marks: Sequence[int] | None  # the lengths at which the cache can hit; None: any
    total: int
    at_input: bool  # the request ends with a user's input
    tariff: Tariff
    room: int | None  # the budget
    bound: bool = False  # any fold costs the model its reasoning
    keep_reasoning: bool = False  # so only the budget can call for one


class _Batch(NamedTuple):
    folds: list[Candidate]
    profit: float


def choose_folds(snapshot: Snapshot) -> list[Candidate]:
    """The candidates to fold now."""
    if snapshot.bound:
        chosen = [] if snapshot.keep_reasoning else worth_the_reasoning(snapshot)
    elif snapshot.at_input and snapshot.tariff.hit == 1:
        chosen = [
            candidate
            for candidate in _allowed(snapshot)
            if candidate.identity not in snapshot.picked
            and (not candidate.reserve or candidate.part == "thinking")
        ]
    else:
        chosen = worthwhile(snapshot)
    if snapshot.room and nears(snapshot.total - _relief(chosen)[-1], snapshot.room):
        chosen = to_fit(snapshot, snapshot.room) or chosen
    # A result that is shorter than its stub folds only so as not to be restored.
    restored = {who for candidate in chosen for who, _ in candidate.referrers}
    return [fold for fold in chosen if fold.gain > 0 or fold.identity in restored]


def is_idle(candidate: Candidate, snapshot: Snapshot, *, full_holds: bool = False) -> bool:
    """Whether the agent seems to be done with a candidate."""
    if candidate.reserve or candidate.age < RECENT_STEPS or candidate.identity in snapshot.picked:
        return False
    if candidate.edited and candidate.gain < SMALL_PIECE:
        return False
    hold: float = HOLDS[candidate.content]
    if candidate.content in ("file", "change"):
        hold *= sqrt(TYPICAL_SIZE / min(max(candidate.gain, SMALLEST_SIZE), LARGEST_SIZE))
        is_last_chance = not full_holds and (snapshot.bound or not snapshot.cached)
        hold *= LAST_CHANCE if is_last_chance else 1
    if candidate.content == "file" and snapshot.cached and (hit := snapshot.tariff.hit):
        hold = max(hold, REFETCH_SHARE * snapshot.tariff.write / hit)
    return candidate.unused >= hold


def worth_the_reasoning(snapshot: Snapshot) -> list[Candidate]:
    """All that is idle, if that frees much, and soon repays writing the whole history again."""
    idle = [candidate for candidate in _allowed(snapshot) if is_idle(candidate, snapshot)]
    freed = _relief(idle)[-1]
    hit, write = snapshot.tariff.hit, snapshot.tariff.write
    share = WARM_SHARE if snapshot.cached else EXPIRED_SHARE
    missed = sum(snapshot.sizes[: hit_length(snapshot.cached, snapshot.marks)])
    repays = freed * (write + hit * LONG_HORIZON) >= (write - hit) * missed
    request = max(snapshot.total, sum(snapshot.sizes) + USUAL_PROMPT)
    return idle if repays and freed >= share * request else []


def worthwhile(snapshot: Snapshot) -> list[Candidate]:
    """The idle candidates that pay best, unless waiting one more step would pay better."""
    now = _best_batch(snapshot)
    if not now.folds or not snapshot.cached:
        return now.folds
    forgone = snapshot.tariff.hit * _relief(now.folds)[-1]
    waiting = _best_batch(_next_step(snapshot, [])).profit - forgone
    folding = now.profit + _best_batch(_next_step(snapshot, now.folds)).profit
    return now.folds if folding >= waiting else []


def spare_room(snapshot: Snapshot, folds: Sequence[Candidate]) -> float:
    """The bytes that can be added after these folds before the request nears its budget."""
    if snapshot.room is None:
        return inf
    return NEAR_BUDGET * snapshot.room - snapshot.total + _relief(folds)[-1]


def nears(total: int, room: int | None) -> bool:
    """Whether a request of so many bytes is close to the budget, or over it."""
    return room is not None and total > NEAR_BUDGET * room


def to_fit(snapshot: Snapshot, room: int) -> list[Candidate]:
    """All that is idle, then the oldest of the rest until the request has room again.

    The reserve goes only if the request would still be near the budget without it.
    """
    allowed = _allowed(snapshot)
    idle = [c for c in allowed if is_idle(c, snapshot)]
    held = [c for c in allowed if not is_idle(c, snapshot) and not c.reserve]
    order, total = idle + held, snapshot.total
    if nears(total - _relief(order)[-1], room):
        order += [candidate for candidate in allowed if candidate.reserve]
    relief = _relief(order)
    counts = range(len(idle), len(order))
    count = next((n for n in counts if total - relief[n] <= AFTER_FOLDING * room), len(order))
    return order[:count] if total > room or relief[count] >= LEAST_RELIEF * room else []


def to_compact(snapshot: Snapshot, room: int) -> list[Candidate]:
    """The folds that can take the place of a host's summary. None if they would free too little.

    Files in use stay. The rest must free a good part both of the history and of `room`, the size at
    which the host compacts, or the next compaction would come within a few steps.
    """
    idle = [c for c in _allowed(snapshot) if is_idle(c, snapshot, full_holds=True)]
    excess = snapshot.total - (1 - LEAST_RELIEF) * room
    return idle if _relief(idle)[-1] >= max(excess, LEAST_RELIEF * sum(snapshot.sizes)) else []


def _allowed(snapshot: Snapshot) -> list[Candidate]:
    """The candidates outside the baseline. A note is no part of the item beside it."""
    baseline = snapshot.baseline
    return [c for c in snapshot.candidates if c.identity not in baseline or c.part == "note"]


def _best_batch(snapshot: Snapshot) -> _Batch:
    """The idle candidates from the point where a rewrite pays best, if it pays anywhere."""
    hit, write = snapshot.tariff.hit, snapshot.tariff.write
    before = [0, *accumulate(snapshot.sizes)]
    hit_now = before[hit_length(snapshot.cached, snapshot.marks)]
    chosen: list[Candidate] = []  # newest first
    gone: set[int] = set()
    best, count, saved = 0.0, 0, 0
    for candidate in reversed(_allowed(snapshot)):
        if not is_idle(candidate, snapshot):
            continue
        restored = sum(back for who, back in candidate.referrers if who not in gone)
        gain = candidate.gain - restored
        if restored and gain <= 0:
            continue
        chosen.append(candidate)
        if candidate.part == "result":
            gone.add(candidate.identity)
        saved += gain
        unchanged = min(candidate.position, snapshot.cached)
        missed = hit_now - before[hit_length(unchanged, snapshot.marks)]
        horizon = SHORT_HORIZON + (LONG_HORIZON - SHORT_HORIZON) / (1 + missed / SMALL_REWRITE)
        if (profit := saved * (write + hit * horizon) - (write - hit) * missed) >= best:
            best, count = profit, len(chosen)
    return _Batch(chosen[:count][::-1], best)


def _next_step(snapshot: Snapshot, folds: list[Candidate]) -> Snapshot:
    """The snapshot one step after these folds, but for what that step brings."""
    sizes, marks, gone = list(snapshot.sizes), snapshot.marks, set(folds)
    for fold in folds:
        sizes[fold.position] -= fold.gain
    if marks is not None:  # the oldest leaves the provider's reach
        unchanged = folds[0].position if folds else len(sizes)
        marks = [*(mark for mark in marks[1:] if mark <= unchanged), len(sizes)]
    older = [
        candidate._replace(age=candidate.age + 1, unused=candidate.unused + 1)
        for candidate in snapshot.candidates
        if candidate not in gone
    ]
    return snapshot._replace(
        candidates=older, baseline=(), sizes=sizes, cached=len(sizes), marks=marks
    )


def _relief(folds: Sequence[Candidate]) -> list[int]:
    """The bytes saved by the first 0, 1, 2 and so on of these folds, less what is restored."""
    relief, gone = [0], set()
    restored: Counter[int] = Counter()
    for candidate in folds:
        gain = candidate.gain
        if candidate.part == "result":
            gone.add(candidate.identity)
            gain += restored[candidate.identity]
        for who, back in candidate.referrers:
            if who not in gone:
                restored[who] += back
                gain -= back
        relief.append(relief[-1] + gain)
    return relief
