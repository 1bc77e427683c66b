"""What the word index is given for a chunk.

A row leaves a contentless FTS5 table only when it is given the same text again, so `indexable` is
part of the store format. To change it takes a migration, and a mark in the table `indexed`.
"""

import re
import zlib

from ctxkeep.common.text.words import UNSPACED_RUN, bigrams

_LATER_PART = re.compile(r"[A-Z](?<=[A-Za-z0-9][A-Z])[a-z]+")
# In reversed text, the part before a hump follows the hump's capital; searching for a capital is
# many times faster than searching for the start of a word.
_FIRST_PART = re.compile(r"[A-Z]([a-z]++[A-Z]?+)(?![A-Za-z])")
_DIGITS = b"0123456789"


def indexable(text: str) -> str:
    """The text with unspaced scripts as bigrams; then parts of camelCase words, and characters."""
    if later := _LATER_PART.findall(text):
        first = " ".join(_FIRST_PART.findall(text[::-1]))[::-1]
        text = f"{text}\n{first} {' '.join(later)}"
    if text.isascii():
        return text
    return f"{spaced(text)} {' '.join(''.join(UNSPACED_RUN.findall(text)))}"


def spaced(text: str) -> str:
    """The text with each run of an unspaced script as its bigrams."""
    return UNSPACED_RUN.sub(lambda run: f" {' '.join(bigrams(run[0]))} ", text)


def shape(text: str) -> int:
    """A hash that is the same for texts of the same lines, numbers aside."""
    lines = set(text.encode().translate(None, _DIGITS).split(b"\n"))
    return sum(map(zlib.crc32, lines)) & 0x7FFFFFFF


def title(source: str, heading: str) -> str:
    """A chunk's title: that of its source, and then its headings."""
    if not source or not heading or f"{heading} > ".startswith(f"{source} > "):
        return heading or source
    return f"{source} > {heading}"
