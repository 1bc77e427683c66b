"""Prices requests by a tariff. Amounts are in tokens of uncached input."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ctxkeep.common.text.size import BYTES_PER_TOKEN
from ctxkeep.conversation.formats import common_start
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.prompt_cache import PromptCache, hit_length
from ctxkeep.conversation.tariffs import Tariff
from ctxkeep.replay.recording import Usage

CAUSES = (
    "fixed prompt",
    "history read",
    "first writes",
    "rewrites after expiry",
    "other rewrites",
    "output",
)


class BilledRequest(NamedTuple):
    """One request's size and price."""

    tokens: float
    bill: float
    rewrote: bool  # it did not just extend the request before


class BillMeter:
    """Bills one conversation's requests as its provider would. `prompt` is their fixed start."""

    def __init__(self, tariff: Tariff, prompt: float) -> None:
        self._tariff, self._prompt, self._cache = tariff, prompt, PromptCache(tariff)
        self._last: list[Item] = []
        self._tokens: list[float] = []
        self.prompt_price = 0.0  # of each token of the prompt, in the last request

    def refresh(self, now: float) -> float:
        """Bill a request by which the host keeps the last one in the cache."""
        is_cached = self._cache.length(now)
        self._cache = self._cache.refreshed(now)
        self.prompt_price = self._tariff.hit if is_cached else self._tariff.write
        return self.prompt_price * (self._prompt + sum(self._tokens))

    def send(
        self, request: Sequence[Item], now: float, hidden: Mapping[int, int] | None = None
    ) -> BilledRequest:
        """Bill the next request. `hidden` has the bytes of no item that follow each message."""
        request, cache = list(request), self._cache
        same = common_start(self._last, request)
        extra = hidden or {}
        self._tokens[same:] = (
            (item.whole_size + extra.get(item.message, 0)) / BYTES_PER_TOKEN
            for item in request[same:]
        )
        self.prompt_price = self._tariff.hit if cache.length(now) else self._tariff.write
        hits = hit_length(min(same, cache.length(now)), cache.marks(request))
        cached = self._prompt + sum(self._tokens[:hits]) if cache.length(now) else 0
        tokens, rewrote = self._prompt + sum(self._tokens), same < len(self._last)
        self._last, self._cache = request, cache.after(len(request), same, now)
        bill = self._tariff.hit * cached + self._tariff.write * (tokens - cached)
        return BilledRequest(tokens, bill, rewrote)


def by_cause(usages: Iterable[Usage], tariff: Tariff, prompt: float) -> Counter[str]:
    """Where a recorded bill went. `prompt` is the tokens of each request's fixed start."""
    bill: Counter[str] = Counter()
    last = Usage(None, round(prompt), 0, 0, 0)
    for usage in usages:
        missed = usage.uncached + usage.written
        price = (usage.uncached + tariff.write * usage.written) / (missed or 1)
        prompt_read = min(prompt, usage.read)
        prompt_missed = min(prompt - prompt_read, missed)
        first = min(missed - prompt_missed, max(0, usage.input - last.input))
        timed = usage.time is not None and last.time is not None
        expired = timed and (usage.time or 0) - (last.time or 0) > tariff.lifetime
        rewritten = price * (missed - prompt_missed - first)
        amounts = (
            tariff.hit * prompt_read + price * prompt_missed,
            tariff.hit * (usage.read - prompt_read),
            price * first,
            rewritten * expired,
            rewritten * (not expired),
            tariff.output * usage.output,
        )
        bill.update(dict(zip(CAUSES, map(round, amounts), strict=True)))
        last = usage
    return bill
