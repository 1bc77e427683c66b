"""Replaces credentials with a visible marker. Every line keeps its number."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

MARKER = "[MASKED]"
_SHORTEST_SECRET = 12
_LONGEST_KEY = 16_384

_START = r"(?:\b|\\[nt]|%[0-9A-F]{2})"  # of a word, also inside a JSON string or a URL
_FORMATS = (  # one group each: the part to mask
    r"(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}|glpat-[\w-]{20,})",
    r"(xox[abeprs]-[\w-]{10,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|pypi-AgE[\w-]{30,})",
    r"(AIza[\w-]{35,}|ya29\.[\w-]{30,}|SG\.[\w-]{22}\.[\w-]{43}|AGE-SECRET-KEY-1[A-Z0-9]{50,})",
    r"(eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,})",
    _START + r"(sk-[\w-]{20,}|(?:npm|hf)_[A-Za-z0-9]{30,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b)",
    r"(?i:authorization)[\"']?[:=] ?[\"']?(?i:bearer|basic|token) ([\w.~+/=-]{12,})",
    r"://[^\s:/\"'<>]*:([^\s/\"'<>]+)@",
    r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----)",
)
_KEY_END = r"-----END [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = r"[A-Za-z0-9+/=]{12,}"
_CUT_OFF_KEY = (  # header fields, then lines of base64, each perhaps behind a log's prefix
    r"(?:\n(?:[\w-]+: .*)?(?=\n))*+(?:(?:\n|\\n).{0,60}?[A-Za-z0-9+/=]{32,})+"
    r"(?:\n[A-Za-z0-9+/=]+$)?"
)
_SECRET_NAME = re.compile(r"(?<![A-Z])(?:KEY|TOKEN|SECRET|PASSWORD)(?![A-Z])")
_PATH = (  # a random secret can begin with a slash too, so the first folder must look like one
    r"(?:~|\.\.?|[A-Za-z]:)[/\\]|\\\\|/(?:[a-z_.-]+\d*|[A-Z][a-z]+)(?:/|$)"
    r"|[\w .~/\\-]*[/\\][\w .-]*\.\w{1,8}$"
)


def is_secret_name(name: str) -> bool:
    if not name.isupper():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()
    return bool(_SECRET_NAME.search(name))


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    values = {
        value.strip().replace("\r\n", "\n").encode(errors="replace").decode()
        for name, value in variables.items()
        if is_secret_name(name) and not re.match(_PATH, value)
    }
    # A value of several lines is also printed line by line, behind prefixes.
    values |= {line.strip() for value in values for line in value.split("\n")}
    return sorted(value for value in values if len(value) >= _SHORTEST_SECRET)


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
