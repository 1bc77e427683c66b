"""Finds the credentials that lie within one line.

What is found in a line depends on that line and the `LOOK_BACK` characters before it, and on
nothing else. That lets `Masker` cut a text at any line end.
"""

from collections.abc import Iterator, Sequence

from ctxkeep.common.text import secret_fields, secret_formats
from ctxkeep.common.text.patterns import Keywords, occurrences

LOOK_BACK = 512

_KEYWORDS = Keywords(dict.fromkeys(secret_formats.KEYWORDS, "") | secret_fields.KEYWORDS)


def find_secrets(text: str, known: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The start and end of each credential, and of each `known` value. They may overlap."""
    for secret in known:
        yield from ((start, start + len(secret)) for start in occurrences(secret, text))
    hits = sorted(_KEYWORDS.find(text))
    yield from secret_formats.find_formats(text, hits)
    yield from secret_formats.find_url_passwords(text)
    yield from secret_fields.find_fields(text, hits)
