"""Splits text into the words that ranking compares, in spaced and unspaced scripts."""

import re
from functools import lru_cache

# Scripts written without spaces: Thai to Myanmar, Khmer, kana, Han and (for its particles) Hangul.
UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u4dbf"
    "\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
WORD = re.compile(f"[{UNSPACED}]+|[^\\W_{UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about an and are as at be been by can could did do does for from had has have he her
        his how i in into is it its many me much my of on or our s she so t than that the their them
        there these they this those to was we were what when where which who whom whose why will
        with would you your""",
    )
)
_LONGEST_STEMMED = 64  # SQLite leaves longer words as they are


def stem(word: str) -> str:
    """The Porter stem of a lower-case word, as SQLite's tokenizer makes it."""
    return _porter(word) if 2 < len(word) <= _LONGEST_STEMMED else word


@lru_cache(1 << 15)
def _porter(word: str) -> str:
    from snowballstemmer.porter_stemmer import PorterStemmer

    return str(PorterStemmer().stemWord(word))  # a new one, since threads cannot share it


def bigrams(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(max(1, len(run) - 1))]


def parts(word: str) -> list[str]:
    """`getUserName` gives get, User, Name. Any other word gives itself."""
    return [word] if word.islower() else _HUMP.split(word)


def terms(text: str) -> list[str]:
    """Stems, parts of identifiers and bigrams, in order and without stop words."""
    found: list[str] = []
    for word in WORD.findall(text):
        if UNSPACED_RUN.match(word):
            found += bigrams(word)
            continue
        pieces = parts(word)
        for piece in map(str.casefold, pieces if len(pieces) == 1 else [word, *pieces]):
            if piece not in STOP_WORDS:
                found.append(stem(piece))
    return found
