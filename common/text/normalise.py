"""Makes the spellings of a text alike: composed or not, full or half width, upper or lower case."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from unicodedata import is_normalized, normalize

Span = tuple[int, int]
_ASCII = bytes(range(128))
SHRINKS = 4  # normalising makes one character of at most this many
_SHORT = 1500  # characters that are converted at once


def normalise(text: str) -> str:
    """The text in Unicode's NFKC."""
    if is_normalized("NFKC", text):
        return text
    return normalize("NFKC", normalize("NFKD", text))  # composing is slow, and often needless then


def caseless(text: str) -> str:
    """The text normalised, and without letter case.

    A long text is halved at a line end, since most of a log is ASCII, which converts far faster.
    """
    if text.isascii():
        return text.lower()
    if len(text) > _SHORT and (cut := text.rfind("\n", 0, len(text) // 2) + 1):
        return caseless(text[:cut]) + caseless(text[cut:])
    return normalise(normalise(text).casefold())


class Places:
    """Finds where a place in a normalised or caseless copy is in the original text.

    Fully decomposed, the two are equally long character for character.
    """

    def __init__(self, original: str, copy: str) -> None:
        self._same = original == copy or (len(original) == len(copy) and _keeps_length(original))
        if not self._same:
            lowered = caseless(copy) == copy
            self._original = _decomposed_ends(original, lowered)
            self._copy = [0, *_decomposed_ends(copy, lowered)]

    def start(self, place: int) -> int:
        """The start of the original character that the copy's character at `place` came from."""
        return place if self._same else bisect_right(self._original, self._copy[place])

    def end(self, place: int) -> int:
        """The end of the original character that the copy's character before `place` came from."""
        return place if self._same else bisect_left(self._original, self._copy[place]) + bool(place)


def find_caseless(text: str, needle: str) -> Iterator[Span]:
    """The spans of `text` that hold a caseless needle, in any spelling."""
    lowered = caseless(text)
    if (position := lowered.find(needle)) < 0:
        return
    places = Places(text, lowered)
    while position >= 0:
        yield places.start(position), places.end(position + len(needle))
        position = lowered.find(needle, position + len(needle))


def _keeps_length(text: str) -> bool:
    """Whether no character becomes several, so that an equally long copy has every one in place."""
    if text.isascii():
        return True
    others = text.encode(errors="replace").translate(None, _ASCII).decode()
    return all(len(caseless(character)) == 1 for character in set(others))


def _decomposed_ends(text: str, lowered: bool) -> list[int]:
    lengths = {
        character: len(normalize("NFKD", caseless(character) if lowered else character))
        for character in set(text)
    }
    return list(accumulate(map(lengths.__getitem__, text)))
