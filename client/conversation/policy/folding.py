"""Decides what to fold. Pure arithmetic on sizes and ages.

A fold saves the cached price of its text in every later request, and costs the full price, once,
of everything that follows it. So folds wait until a batch of them repays that.
"""

from collections.abc import Collection, Sequence
from math import sqrt
from typing import NamedTuple

from ctxkeep.conversation.items import Part

BYTES_PER_TOKEN = 4
# Folding starts when the request nears the budget, and makes room for many steps at once.
NEAR_BUDGET, AFTER_FOLDING, LEAST_RELIEF = 0.9, 0.6, 0.05
# A fold is credited with what its text has cost so far and would cost in HORIZON more requests.
# It must repay the rewrite several times: the conversation may end, and a later batch is larger.
HORIZON, MARGIN = 20, 3
RECENT_STEPS = 2  # never idle, like the baseline's two tool calls
LONGEST_FILE_HOLD, TYPICAL_FILE = 21, 8000


class Candidate(NamedTuple):
    """A part of the request that may be folded."""

    identity: int
    part: Part
    position: int
    gain: int  # bytes saved in each request
    age: int  # assistant messages since it arrived
    busy: bool  # the agent is still working with it


class Snapshot(NamedTuple):
    """All that the policy knows of a request. Sizes are in bytes."""

    candidates: Sequence[Candidate]  # in order
    picked: Collection[int]  # the identities that the screener chose in this turn
    cached: Sequence[int]  # the size of each item that the last request held
    total: int
    at_input: bool  # the request ends with a user's input
    hit_price: float
    budget: int | None  # tokens


def choose_folds(snapshot: Snapshot) -> list[Candidate]:
    """The candidates to fold now."""
    picked, total, budget = snapshot.picked, snapshot.total, snapshot.budget
    if snapshot.at_input and snapshot.hit_price == 1:
        return [c for c in snapshot.candidates if c.identity not in picked]
    candidates = [c._replace(busy=True) if c.identity in picked else c for c in snapshot.candidates]
    chosen = worthwhile(candidates, snapshot.cached, snapshot.hit_price)
    if budget and nears(total - sum(c.gain for c in chosen), budget):
        return to_fit(candidates, total, budget) or chosen
    return chosen


def file_hold(length: int, hit_price: float) -> float:
    """For how many steps after a file's last use its text stays in the request.

    The cheaper a cache hit, the longer text waits for a fold anyway, so the hold can be shorter.
    Short text costs little to keep, and is held longer.
    """
    steps = min(LONGEST_FILE_HOLD, max(10, 70 * sqrt(hit_price)))
    return float(steps * (TYPICAL_FILE / length) ** 0.2)


def worthwhile(
    candidates: Sequence[Candidate], cached: Sequence[int], hit_price: float
) -> list[Candidate]:
    """The idle candidates from the point where a rewrite pays best, if it pays anywhere.

    `candidates` are in order. `cached` is the size of each item that the last request held.
    """
    idle = [candidate for candidate in candidates if not candidate.busy]
    best, start = 0.0, len(idle)
    saved = rewritten = 0
    end = len(cached)
    for index in reversed(range(len(idle))):
        candidate = idle[index]
        saved += candidate.gain * (candidate.age + HORIZON)
        if candidate.position < len(cached):
            rewritten += sum(cached[candidate.position : end]) - candidate.gain
            end = candidate.position
        profit = hit_price * saved - MARGIN * (1 - hit_price) * rewritten
        if profit >= best:
            best, start = profit, index
    return idle[start:]


def nears(total: int, budget: int | None) -> bool:
    """Whether a request of so many bytes is close to the budget, or over it."""
    return budget is not None and total > NEAR_BUDGET * budget * BYTES_PER_TOKEN


def to_fit(candidates: Sequence[Candidate], total: int, budget: int) -> list[Candidate]:
    """All that is idle, then the oldest of the rest until the request has room again."""
    room = budget * BYTES_PER_TOKEN
    chosen, left = [], total
    for candidate in sorted(candidates, key=lambda candidate: candidate.busy):
        if candidate.busy and left <= AFTER_FOLDING * room:
            break
        chosen.append(candidate)
        left -= candidate.gain
    return chosen if total > room or total - left >= LEAST_RELIEF * room else []
