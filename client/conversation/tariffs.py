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
    lookback: int = 0  # if set, only a whole earlier request hits, within so many last places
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
# The hit and write prices of models that differ from their provider's tariff. The first match
# holds. From the catalogue of pi 1.11.0, as of 2027-01-02.
_PRICES = {
    r"fable-5[-.][1-9](?!\d)": (0.025, 1.25),
    r"(?:opus|sonnet)-5[-.][5-9](?!\d)": (0.05, 1.25),
    r"gpt-6\.[1-9]": (0.05, 1.25),
    r"gpt-5\.[1-5](?!\d)": (0.1, 1),
    r"gpt-4\.1": (0.25, 1),
    r"gpt-4o": (0.5, 1),
    r"gemini-4": (0.05, 1),
    r"deepseek.*pro": (0.033, 1),
    r"kimi-k3|minimax-m(?:3\.1|4)": (0.1, 1),
    r"kimi|glm|minimax|grok": (0.2, 1),
}


def tariff_of(settings: Settings) -> Tariff:
    """The provider's tariff, with the model's prices, and with those that the settings give."""
    named = TARIFFS[settings.tariff or tariff_name(settings.model)]
    for known, (hit_price, write_price) in _PRICES.items() if follows_model(settings) else ():
        if re.search(known, settings.model.lower()):
            named = named._replace(hit=hit_price, write=write_price)
            break
    hit = settings.cache_hit_price
    return named._replace(
        hit=named.hit if hit is None else hit,
        write=settings.cache_write_price or named.write,
        lifetime=settings.cache_lifetime or named.lifetime,
    )


def follows_model(settings: Settings) -> bool:
    """Whether the model's own prices hold: they do unless another provider's tariff is set."""
    return settings.tariff in ("", tariff_name(settings.model))


def tariff_name(model: str) -> str:
    """The name of a model's tariff. Empty for a model that is not known."""
    return next((name for name, known in _MODELS.items() if re.search(known, model.lower())), "")
