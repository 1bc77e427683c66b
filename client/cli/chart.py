"""Draws the size of each request, with and without ctxkeep, in 80 columns."""

from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 66, 8


class Column(NamedTuple):
    """One request."""

    tokens: float
    untouched: float
    mark: str = ""  # a letter for the axis; of several in one column, the first of the alphabet


def chart(requests: Sequence[Column], first: int = 1) -> str:
    """The chart and its legend. `first` is the number of the first request."""
    width = min(WIDTH, len(requests))
    ends = [column * len(requests) // width for column in range(width + 1)]
    groups = [requests[ends[column] : ends[column + 1]] for column in range(width)]
    top = max(max(request.tokens, request.untouched) for request in requests)
    rows = []
    for row in range(HEIGHT, 0, -1):
        level = top * (row - 0.5) / HEIGHT
        bars = "".join(
            "#" if last.tokens > level else "." if last.untouched > level else " "
            for *_, last in groups
        )
        label = f"{top * row / HEIGHT:,.0f}" if row % 4 == 0 else ""
        rows.append(f"{label:>9} |{bars}".rstrip())
    axis = "".join(min((each.mark for each in group if each.mark), default="-") for group in groups)
    last = first + len(requests) - 1
    legend = f"{'':11}tokens in requests {first} to {last}:  # ctxkeep  . untouched"
    return "\n".join([*rows, f"{0:9} +{axis}", legend])
