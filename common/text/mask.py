"""Replaces credentials with a visible marker. Every line keeps its number."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any
from urllib.parse import quote

MARKER = "[MASKED]"
_SHORTEST_SECRET = 12
_LONGEST_KEY = 16_384

_START = r"(?:\b|\\[nt]|%[0-9A-F]{2})"  # of a word, also inside a JSON string or a URL
_SLASHES = r":(?://|\\/\\/)"
_FORMATS = (  # one group each: the part to mask
    r"(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}|gl(?:pat|rt|dt|cbt|ptt)-[\w-]{20,})",
    r"((?:xox[abeprs]|xapp-\d)-[\w-]{10,}|(?:[sr]k_live|[sr]k_test|whsec)_[A-Za-z0-9]{16,})",
    r"(AIza[\w-]{35,}|ya29\.[\w-]{30,}|GOCSPX-[\w-]{20,}|SG\.[\w-]{22}\.[\w-]{43})",
    r"(pypi-AgE[\w-]{30,}|AGE-SECRET-KEY-1[A-Z0-9]{50,}|eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,})",
    _START + r"(sk-[\w-]{20,}|(?:npm|hf)_[A-Za-z0-9]{30,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b)",
    r"(?i:authorization)[\\\"' ]*[:=,][ >\[\\\"'b]*(?i:bearer|basic|token|api-?key|bot) +"
    r"([\w.~+/=-]{12,})",
    _SLASHES + r"[^\s:/\"'<>?#]*:([^\s/\"'<>]+)@",
    _SLASHES + r"[\w.%+-]*:(\d*[A-Za-z][A-Za-z0-9+]*/[A-Za-z0-9+/=]*)@",  # base64, left unquoted
    r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----)",
)
# What the formats take by mistake: a branch or a CSS class, and a port with a query.
_HARMLESS = r"sk-[a-z]{1,15}(?:[_-]+[a-z]{1,15})*[_-]*|\d+[?#].*"
_KEY_END = r"-----END [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = r"[A-Za-z0-9+/=]{12,}"
_CUT_OFF_KEY = (  # header fields, then lines of base64, each perhaps behind a log's prefix
    r"(?:\n(?:[\w-]+: .*)?(?=\n))*+(?:(?:\n|\\n).{0,60}?[A-Za-z0-9+/=]{32,})+"
    r"(?:\n[A-Za-z0-9+/=]+$)?"
)
_SECRET_NAME = re.compile(r"(?:(?<![A-Z])(?:KEY|TOKEN|SECRET)|PASSWORD)(?![A-Z])")  # PGPASSWORD too
_PATH = r"(?:~|\.\.?|[A-Za-z]:)?[/\\]|[\w .~/\\-]*[/\\][\w .-]*\.\w{1,8}$"


def is_secret_name(name: str) -> bool:
    if not name.isupper():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()
    return bool(_SECRET_NAME.search(name))


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    values = {
        value.strip().replace("\r\n", "\n").encode(errors="replace").decode()
        for name, value in variables.items()
        if is_secret_name(name) and not _is_path(value)
    }
    # A value of several lines is also printed line by line, behind prefixes.
    values |= {line.strip() for value in values for line in value.split("\n")}
    return sorted({form for v in values if len(v) >= _SHORTEST_SECRET for form in _quoted(v)})


def _is_path(value: str) -> bool:
    """Base64 has slashes too, but changes between capitals, small letters and digits far more."""
    if not re.match(_PATH, value):
        return False
    longest = max(re.split(r"[^A-Za-z0-9+]", value), key=len)
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", longest)
    return len(longest) < 12 or longest == longest.lower() or len(longest) > 3 * len(words)


def _quoted(value: str) -> list[str]:
    """The value, and what JSON, `export -p`, `set -x` and URLs make of it."""
    in_shell = re.sub(r'([$`"\\])', r"\\\1", value), value.replace("'", "'\\''")
    return [value, json.dumps(value)[1:-1], *in_shell, quote(value, safe="")]


def mask(text: str, secrets: Sequence[str]) -> str:
    return Masker(secrets).feed(text, last=True)


class Masker:
    """`mask` for text that arrives in pieces."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        self._reach = 2 * max([_LONGEST_KEY, *map(len, secrets)])
        self._held = ""

    def feed(self, text: str, *, last: bool = False) -> str:
        text = self._held + text
        cut = len(text) if last else len(text) - self._reach
        if not last:
            if cut < self._reach:
                self._held = text
                return ""
            cut = text.rfind("\n", cut - self._reach // 2, cut) + 1 or cut
        kept, position = [], 0
        for context, start, end in sorted(self._find(text)):
            if context >= max(cut, position):
                break
            if start >= position:
                kept += [text[position:start], MARKER]
            kept.append("\n" * text.count("\n", max(start, position), end))
            position = max(position, end)
        cut = max(cut, position)
        self._held = text[cut:]
        return "".join([*kept, text[position:cut]])

    def _find(self, text: str) -> Iterator[tuple[int, int, int]]:
        """For each credential: where its context starts, where it starts, and where it ends."""
        for secret in self._secrets:
            start = text.find(secret)
            while start >= 0:
                yield start, start, start + len(secret)
                start = text.find(secret, start + len(secret))
        for match in _formats().finditer(text):
            start, end = match.span(match.lastindex)
            if match.lastindex == len(_FORMATS) and not (end := _key_end(text, end)):
                continue
            if not re.fullmatch(_HARMLESS, text[start:end]):
                yield match.start(), start, end


@cache
def _formats() -> Any:
    import re2  # one linear pass for all formats

    return re2.compile("|".join(_FORMATS))


def _key_end(text: str, start: int) -> int:
    """Where the key after a BEGIN line ends; 0 if the line is only mentioned, as in source code."""
    following = text.find("-----BEGIN ", start, start + _LONGEST_KEY)
    body = text[start : following if following >= 0 else start + _LONGEST_KEY]
    if end := re.search(_KEY_END, body):
        encoded = sum(map(len, re.findall(_BASE64, body[: end.start()])))
        if encoded and encoded * 3 >= end.start():
            return start + end.end()
    lines = re.match(_CUT_OFF_KEY, body, re.MULTILINE)
    return start + lines.end() if lines else 0
