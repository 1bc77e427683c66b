"""What the provider's prompt cache holds of a conversation, as far as its rules tell."""

from bisect import bisect_right
from collections.abc import Sequence

from ctxkeep.conversation.items import Item
from ctxkeep.conversation.tariffs import Tariff


class PromptCache:
    """Follows the requests of one conversation. Positions and lengths count items."""

    def __init__(self, tariff: Tariff) -> None:
        self._tariff = tariff
        self._ends: list[int] = []  # the lengths of the requests that are still cached
        self._used: float | None = None

    def expired(self, now: float | None) -> bool:
        """Whether the last request is too long ago. False if either time is unknown."""
        return (
            now is not None
            and self._used is not None
            and (now - self._used > self._tariff.lifetime)
        )

    def length(self, now: float | None) -> int:
        """How many items are cached."""
        return self._ends[-1] if self._ends and not self.expired(now) else 0

    def marks(self, items: Sequence[Item]) -> list[int] | None:
        """The lengths at which a request of these items can hit, in order. None: at any."""
        if not self._tariff.lookback:
            return None
        start, blocks = len(items), 0
        while start and (blocks := blocks + items[start - 1].blocks) <= self._tariff.lookback:
            start -= 1
        return self._ends[bisect_right(self._ends, start - 1) :]

    def send(self, length: int, unchanged: int, now: float | None) -> None:
        """Take in a request whose first `unchanged` items are as they were in the last."""
        del self._ends[0 if self.expired(now) else bisect_right(self._ends, unchanged) :]
        if self._ends[-1:] != [length]:
            self._ends.append(length)
        self._used = now


def hit_length(unchanged: int, marks: Sequence[int] | None) -> int:
    """How many items hit the cache, if so many are both cached and unchanged."""
    if marks is None:
        return unchanged
    reached = bisect_right(marks, unchanged)
    return marks[reached - 1] if reached else 0
