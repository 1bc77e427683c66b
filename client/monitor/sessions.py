"""Asks the store what happened in conversations, and puts the sums into words."""

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire.conversation import GetSession
from ctxkeep.common.wire.ledger import Figures, SessionDetails


def details(caller: Caller, project: str | None, id: str) -> SessionDetails:
    """The conversation that has this id, or whose name in the store starts with it."""
    return caller.call(GetSession(project, id), SessionDetails, Deadline.after(None))


def summary(figures: Figures) -> list[str]:
    """A few lines that fit 80 columns."""
    requests = f"{figures.requests:,} request{'s' * (figures.requests != 1)}"
    compactions = f"{figures.compactions:,} compaction{'s' * (figures.compactions != 1)}"
    change = f"{abs(figures.saved):.1f}% {'lower' if figures.saved >= 0 else 'higher'}"
    return [
        f"{requests}, {compactions}. The rest are estimates, in tokens.",
        f"Left out: {figures.digested:,} by digests, {figures.referred:,} by references,"
        f" {figures.folded:,} by folds.",
        f"Fetched back: {figures.fetched:,}.",
        f"Input bill: {change}, net ({figures.bill:,} in place of {figures.untouched_bill:,}).",
    ]
