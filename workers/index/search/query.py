"""What a query asks for. Nothing in it is syntax: all of it reaches FTS5 inside quotes."""

import re
from collections import Counter
from typing import NamedTuple

from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.text.normalise import caseless, normalise
from ctxkeep.common.text.words import (
    STOP_WORDS,
    UNSPACED,
    UNSPACED_RUN,
    WORD,
    bigrams,
    parts,
    stem,
)
from ctxkeep.workers.index.search.tokens import spaced

_MAX_TERMS = 64
_TERM = re.compile(f"[{UNSPACED}]+|[^\\s{UNSPACED}\u3000-\u303f\uff00-\uff0f\uff1a-\uff20]+")
_ASKING = re.compile("为什么|什么|哪些|哪个|哪里|多少|怎么|如何|是否|[哪谁吗呢]")
_WRAPPING = "\"'`“”‘’()[]{}.,;:!?"


class Term(NamedTuple):
    """One word or bigram of a query."""

    match: str  # an FTS5 expression; empty for a term such as `->`, which has no word
    literal: str  # caseless
    root: str  # what all forms of it contain

    @property
    def unspaced(self) -> bool:
        return bool(UNSPACED_RUN.match(self.literal))


class Query(NamedTuple):
    """A query, in the forms that the passes of a search use."""

    needle: str  # all of it, caseless
    phrase: str  # its words in their order, as an FTS5 expression; may be empty
    terms: list[Term]


def parse(text: str) -> Query:
    if not (text := normalise(clean_document(text)).strip()):
        raise BadInput("the query is empty")
    terms: list[Term] = []
    for found in dict.fromkeys(_TERM.findall(_ASKING.sub(" ", text)) or _TERM.findall(text)):
        if UNSPACED_RUN.match(found):
            terms += [Term(_quoted([pair]), pair, pair) for pair in bigrams(found)]
        elif word := re.sub("['’]s$", "", found.strip(_WRAPPING)):
            terms.append(_term(word))
    telling = [term for term in terms if term.literal not in STOP_WORDS]
    phrase = _quoted(_until_repeats(WORD.findall(spaced(text))[:_MAX_TERMS]))
    return Query(caseless(text), phrase, list(dict.fromkeys(telling or terms))[:_MAX_TERMS])


def any_of(terms: list[Term]) -> str:
    """An FTS5 expression for any term. Characters of bigrams count in the ranking only."""
    either = " OR ".join(term.match for term in terms)
    if not any(term.unspaced for term in terms):
        return either
    finer = [f'"{character}"' for term in terms if term.unspaced for character in term.literal]
    finer += [term.match for term in terms if not term.unspaced]
    return f"({either}) AND ({' OR '.join(dict.fromkeys(finer))})"


def _term(word: str) -> Term:
    """The term for a word. `user_name`, `userName` and `username` all match it."""
    literal, words = caseless(word), WORD.findall(word)
    pieces = [piece for whole in words for piece in parts(whole)]
    spellings = [words, pieces, ["".join(words)]] if "".join(words).isalpha() else [words]
    match = " OR ".join(dict.fromkeys(_quoted(_until_repeats(each)) for each in spellings))
    root = stem(literal)  # which may end in a letter of its own: "copy" gives "copi"
    return Term(f"({match})" if words else "", literal, root if root in literal else root[:-1])


def _until_repeats(words: list[str]) -> list[str]:
    """The words before one comes for the fifth time. The index reads a word's list each time."""
    counts: Counter[str] = Counter()
    for place, word in enumerate(words):
        counts[word] += 1
        if counts[word] > 4:
            return words[:place]
    return words


def _quoted(words: list[str]) -> str:
    return f'"{" ".join(words)}"' if words else ""
