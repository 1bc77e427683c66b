"""The net figures of some replays. The command, the benchmarks and the manual all quote these."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from ctxkeep.replay.bill import BilledRequest
from ctxkeep.replay.replayer import LEVERS, ReplayResult


class Savings(NamedTuple):
    """Shares are percentages. A bill that rose has a negative saving."""

    requests: int
    folds: int  # requests that do not extend the one before, by our doing
    bill_saved: float  # of the bill for input
    whole_saved: float  # of the bill with output
    levers: dict[str, float]  # the part of `bill_saved` that each makes
    median_saved: float  # of one conversation's bill for input
    dearer: int  # conversations
    worst_bill: float  # the dearest conversation's bill for input, over its untouched one
    misses: int
    misses_per_100: float
    edits_visible: float


def savings(outcomes: Sequence[ReplayResult]) -> Savings:
    """Add up the outcomes."""
    bills = [(_bill(outcome.untouched), _bill(outcome.prepared)) for outcome in outcomes]
    before, after = map(sum, zip(*bills, strict=True))
    output = sum(outcome.output for outcome in outcomes)
    fetching = sum(outcome.fetch_output for outcome in outcomes)
    pairs = [pair for o in outcomes for pair in zip(o.untouched, o.prepared, strict=True)]
    misses = sum(outcome.misses for outcome in outcomes)
    edits = sum(outcome.edits for outcome in outcomes)
    return Savings(
        requests=len(pairs),
        folds=sum(ours.rewrote and not theirs.rewrote for theirs, ours in pairs),
        bill_saved=_percent(before - after, before),
        whole_saved=_percent(before - after - fetching, before + output),
        levers={name: _percent(sum(o.saved[name] for o in outcomes), before) for name in LEVERS},
        median_saved=round(median(_percent(old - new, old) for old, new in bills), 1),
        dearer=sum(new > old for old, new in bills),
        worst_bill=round(max(new / old if old else 1 for old, new in bills), 2),
        misses=misses,
        misses_per_100=_percent(misses, len(pairs)),
        edits_visible=100 - _percent(sum(outcome.hidden_edits for outcome in outcomes), edits),
    )


def _bill(requests: Sequence[BilledRequest]) -> float:
    return sum(request.bill for request in requests)


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0
