"""Decides what to fold. Pure arithmetic on sizes, ages and prices.

A fold saves the cached price of its text in every later request. It costs, once, the write price
of all that then misses the cache. So folds wait until a batch of them repays that, or until the
cache has expired.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from ctxkeep.conversation.items import Part
from ctxkeep.conversation.prompt_cache import hit_length
from ctxkeep.conversation.tariffs import Tariff

Content = Literal["file", "change", "about file", "fetched", "other"]

# Folding starts when the request nears the budget, and makes room for many steps at once.
NEAR_BUDGET, AFTER_FOLDING, LEAST_RELIEF = 0.9, 0.6, 0.05
# A fold is credited with HORIZON requests, and with a share of those for which it has waited.
HORIZON, WAITED = 16, 0.0
SLOPE = AGING = 0.0
RECENT_STEPS = 2
# For how many steps after its last use each kind of content stays.
HOLDS: dict[Content, int] = {"file": 30, "change": 10, "about file": 0, "fetched": 10, "other": 0}
EXPIRED_HOLD = 0.33
TYPICAL, POWER = 8000, 0.5


class Candidate(NamedTuple):
    """A part of the request that may be folded."""

    identity: int
    part: Part
    position: int
    gain: int  # bytes saved in each request
    age: int  # assistant messages since it arrived
    unused: int  # and since the agent last worked with it
    content: Content = "other"
    reserve: bool = False  # folds only for the budget
    referrers: tuple[tuple[int, int], ...] = ()  # results, each with the bytes that it gets back


class Snapshot(NamedTuple):
    """All that the policy knows of a request. Sizes are in bytes."""

    candidates: Sequence[Candidate]  # in order
    picked: Collection[int]  # the identities that the screener chose in this turn
    cached: Sequence[int]  # the size of each item that the provider has cached
    marks: Sequence[int] | None  # the lengths at which the cache can hit; None: any
    total: int
    at_input: bool  # the request ends with a user's input
    tariff: Tariff
    room: int | None  # the budget
    bound: bool = False  # any fold costs the model its reasoning


def choose_folds(snapshot: Snapshot) -> list[Candidate]:
    """The candidates to fold now."""
    if snapshot.bound:
        chosen = []
    elif snapshot.at_input and snapshot.tariff.hit == 1:
        chosen = [
            candidate
            for candidate in snapshot.candidates
            if candidate.identity not in snapshot.picked
            and (not candidate.reserve or candidate.part == "thinking")
        ]
    else:
        chosen = worthwhile(snapshot)
    if snapshot.room and nears(snapshot.total - _relief(chosen)[-1], snapshot.room):
        return to_fit(snapshot, snapshot.room) or chosen
    return chosen


def idle_steps(candidate: Candidate, snapshot: Snapshot) -> float:
    """For how many steps a candidate has been free to fold. Negative while it is held."""
    if candidate.reserve or candidate.identity in snapshot.picked:
        return -1
    hold: float = HOLDS[candidate.content] * (TYPICAL / candidate.gain) ** POWER
    if not snapshot.cached:
        hold *= EXPIRED_HOLD
    return min(
        candidate.age - RECENT_STEPS,
        candidate.unused + AGING * (candidate.age - candidate.unused) - hold,
    )


def worthwhile(snapshot: Snapshot) -> list[Candidate]:
    """The idle candidates from the point where a rewrite pays best, if it pays anywhere."""
    hit, write = snapshot.tariff.hit, snapshot.tariff.write
    before = [0, *accumulate(snapshot.cached)]
    hit_now = before[hit_length(len(snapshot.cached), snapshot.marks)]
    chosen: list[Candidate] = []  # newest first
    gone: set[int] = set()
    best, count, saved = 0.0, 0, 0.0
    for candidate in reversed(snapshot.candidates):
        if (idle := idle_steps(candidate, snapshot)) < 0:
            continue
        gain = candidate.gain - sum(back for who, back in candidate.referrers if who not in gone)
        if gain <= 0:
            continue
        chosen.append(candidate)
        if candidate.part == "result":
            gone.add(candidate.identity)
        saved += gain * (write + hit * (HORIZON - SLOPE * snapshot.total / 1e5 + WAITED * idle))
        unchanged = min(candidate.position, len(snapshot.cached))
        missed = hit_now - before[hit_length(unchanged, snapshot.marks)]
        if (profit := saved - (write - hit) * missed) >= best:
            best, count = profit, len(chosen)
    return chosen[:count][::-1]


def nears(total: int, room: int | None) -> bool:
    """Whether a request of so many bytes is close to the budget, or over it."""
    return room is not None and total > NEAR_BUDGET * room


def to_fit(snapshot: Snapshot, room: int) -> list[Candidate]:
    """All that is idle, then the oldest of the rest until the request has room again.

    The reserve goes only if the request would still be near the budget without it.
    """
    idle = [c for c in snapshot.candidates if idle_steps(c, snapshot) >= 0]
    held = [c for c in snapshot.candidates if idle_steps(c, snapshot) < 0 and not c.reserve]
    order, total = idle + held, snapshot.total
    if nears(total - _relief(order)[-1], room):
        order += [candidate for candidate in snapshot.candidates if candidate.reserve]
    relief = _relief(order)
    counts = range(len(idle), len(order))
    count = next((n for n in counts if total - relief[n] <= AFTER_FOLDING * room), len(order))
    return order[:count] if total > room or relief[count] >= LEAST_RELIEF * room else []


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
