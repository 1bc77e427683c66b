"""Finds the credentials that lie within one line.

What is found in a line depends on that line and the `LOOK_BACK` characters before it, and on
nothing else. That lets `Masker` cut a text at any line end.
"""

from collections.abc import Iterator, Sequence

from ctxkeep.common.masking import fields, formats
from ctxkeep.common.text.keywords import keywords
from ctxkeep.common.text.patterns import occurrences

LOOK_BACK = 512

_WORDS = sorted({*formats.KEYWORDS, *fields.KEYWORDS})
_ASCII_WORDS = tuple(filter(str.isascii, _WORDS))
_OTHER_WORDS = [word for word in _WORDS if not word.isascii()]


def find_secrets(text: str, known: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The start and end of each credential, and of each `known` value. They may overlap."""
    for secret in known:
        yield from ((start, start + len(secret)) for start in occurrences(secret, text))
    hits = _keywords_in(text)
    yield from formats.find_formats(text, hits)
    yield from formats.find_url_passwords(text)
    yield from fields.find_fields(text, hits)


def _keywords_in(text: str) -> list[tuple[int, str]]:
    """Each keyword's start and the word, in order."""
    hits = keywords(_ASCII_WORDS).find(text.encode("latin-1", "replace"))  # a byte a character
    for word in _OTHER_WORDS:
        if word[0] in text:  # one character is found much faster than two
            hits += ((start, word) for start in occurrences(word, text))
    return sorted(hits)
