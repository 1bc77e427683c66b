"""Picks the secrets out of a process's environment variables."""

import json
from collections.abc import Mapping
from urllib.parse import quote

from ctxkeep.common.masking.names import Strength, is_secret_name, strength_of
from ctxkeep.common.masking.values import ValueKind, is_path, kind_of
from ctxkeep.common.text.patterns import compiled

# These values are masked wherever they occur, so they must not be text that occurs anyway.
_SHORTEST_WORDS = 12
_SHORTEST_MIXED = 7


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """The secret values, in each of the forms in which they may be printed."""
    values = set()
    for name, value in variables.items():
        if not is_secret_name(name):
            continue
        value = value.strip().replace("\r\n", "\n").encode(errors="replace").decode()
        if _is_secret(strength_of(name), value):
            # A value of several lines is also printed line by line, behind prefixes.
            lines = map(str.strip, value.split("\n"))
            values |= {value, *(line for line in lines if _is_secret_line(line))}
    return sorted({form for value in values for form in _quoted(value)})


def _is_secret(strength: Strength, value: str) -> bool:
    if len(value) < _SHORTEST_MIXED or is_path(value):
        return False
    kind = kind_of(value)
    if kind == ValueKind.STAND_IN:  # or a password that happens to look like one
        is_address = compiled(r"\w+://[^?@]*$|\$\{.*\}$|<.*>$").match(value)
        return strength > Strength.POSSIBLE and len(value) >= _SHORTEST_WORDS and not is_address
    if strength > Strength.POSSIBLE:
        return kind > ValueKind.WORDS or len(value) >= _SHORTEST_WORDS
    return kind > ValueKind.WORDS and len(value) >= _SHORTEST_WORDS


def _is_secret_line(line: str) -> bool:
    return len(line) >= _SHORTEST_WORDS and not line.startswith("-----")


def _quoted(value: str) -> list[str]:
    """The value, and what JSON, `export -p`, `set -x` and URLs make of it."""
    in_shell = compiled(r'([$`"\\])').sub(r"\\\1", value), value.replace("'", "'\\''")
    return [value, json.dumps(value)[1:-1], *in_shell, quote(value, safe="")]
