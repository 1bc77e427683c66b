"""Reads an age or a size as people write it."""

import re

from ctxkeep.common.errors import BadInput

# No "m": whoever means months by it would erase nearly everything.
_AGES = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "": 86_400, "w": 7 * 86_400}
# No bare number: whoever means megabytes by it would erase everything.
_SIZES = {"b": 1} | {
    prefix + suffix: (1024 if suffix == "ib" else 1000) ** power
    for power, prefix in enumerate("kmgt", 1)
    for suffix in ("", "b", "ib")
}


def age_in_seconds(name: str, text: str) -> float:
    """Raises BadInput with the `name` of the option."""
    return _quantity(name, text, _AGES, "90min, 12h, 30d or 2w")


def byte_count(name: str, text: str) -> int:
    """Raises BadInput with the `name` of the option or the setting."""
    return min(int(_quantity(name, text, _SIZES, "500MB")), (1 << 48) - 1)


def _quantity(name: str, text: str, units: dict[str, int], example: str) -> float:
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in units:
        raise BadInput(f"{name} must look like {example}, not {text!r}")
    return float(match[1]) * units[match[2]]
