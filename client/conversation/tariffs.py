"""What each provider charges for its prompt cache, and what can hit it."""

import re
from typing import NamedTuple

from ctxkeep.common.settings import Settings

HOUR = 3600


class Tariff(NamedTuple):
    """A provider's rules. Prices are multiples of the price of uncached input."""

    hit: float
    write: float
    output: float
    lifetime: float  # seconds from the last request
    lookback: int = 0  # if set, only a whole earlier request hits, within so many last blocks
    binds: bool = True  # signed reasoning is void once anything before it changes


TARIFFS = {
    "": Tariff(0.02, 1, 4, 4 * HOUR),
    "deepseek": Tariff(0.02, 1, 4, 4 * HOUR, binds=False),
    "anthropic": Tariff(0.1, 1.25, 5, 300, lookback=20),
    "openai": Tariff(0.1, 1.25, 5, HOUR / 2, lookback=20),
    "gemini": Tariff(0.1, 1, 6, 24 * HOUR),
}
# The settings for Anthropic's longer cache, which a host may ask for.
HOUR_LONG_CACHE = {"cache_write_price": 2, "cache_lifetime": HOUR}
_MODELS = {
    "deepseek": r"deepseek",
    "anthropic": r"claude|anthropic|\b(?:opus|sonnet|haiku|fable)\b",
    "openai": r"\bgpt-\d|\bo\d\b|codex",
    "gemini": r"gemini",
}


def tariff_of(settings: Settings) -> Tariff:
    """The tariff that the settings name, with the prices that they override."""
    named = TARIFFS[settings.tariff]
    hit = settings.cache_hit_price
    return named._replace(
        hit=named.hit if hit is None else hit,
        write=settings.cache_write_price or named.write,
        lifetime=settings.cache_lifetime or named.lifetime,
    )


def tariff_name(model: str) -> str:
    """The name of a model's tariff. Empty for a model that is not known."""
    return next((name for name, known in _MODELS.items() if re.search(known, model.lower())), "")
