"""What the provider's prompt cache holds of a conversation, as far as its rules tell."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from ctxkeep.conversation.items import Item
from ctxkeep.conversation.tariffs import Tariff


class PromptCache(NamedTuple):
    """The cache after the requests of one conversation so far. Lengths count items."""

    tariff: Tariff
    ends: tuple[int, ...] = ()  # the lengths of the requests that are still cached
    used: float | None = None

    def expired(self, now: float | None) -> bool:
        """Whether the last request is too long ago. False if either time is unknown."""
        return now is not None and self.used is not None and now - self.used > self.tariff.lifetime

    def refreshed(self, time: float | None) -> "PromptCache":
        """The cache after the host has kept it warm until this time."""
        return self._replace(used=max(self.used, time)) if self.used and time else self

    def length(self, now: float | None) -> int:
        """How many items are cached."""
        return self.ends[-1] if self.ends and not self.expired(now) else 0

    def marks(self, items: Sequence[Item]) -> Sequence[int] | None:
        """The lengths at which a request of these items can hit, in order. None: at any."""
        if not self.tariff.lookback:
            return None
        start, places = len(items), 0
        while start and (places := places + _places(items, start - 1)) <= self.tariff.lookback:
            start -= 1
        return self.ends[bisect_right(self.ends, start - 1) :]

    def after(self, length: int, unchanged: int, now: float | None) -> "PromptCache":
        """The cache after a request whose first `unchanged` items are as they were in the last."""
        ends = () if self.expired(now) else self.ends[: bisect_right(self.ends, unchanged)]
        return PromptCache(self.tariff, ends if ends[-1:] == (length,) else (*ends, length), now)


def _places(items: Sequence[Item], position: int) -> int:
    """How many places an item takes. A step's calls are one, and so are their results."""
    item, following = items[position], items[position + 1 : position + 2]
    if item.kind != "tool":
        return 1
    return 0 if any(other.kind == "tool" and other.step == item.step for other in following) else 2


def hit_length(unchanged: int, marks: Sequence[int] | None) -> int:
    """How many items hit the cache, if so many are both cached and unchanged."""
    if marks is None:
        return unchanged
    reached = bisect_right(marks, unchanged)
    return marks[reached - 1] if reached else 0
