"""Ranks the items of a conversation against a request, without a model."""

from array import array
from collections import Counter
from functools import lru_cache
from itertools import chain
from math import log

import numpy as np

from ctxkeep.common.text.words import terms
from ctxkeep.common.wire.screener import ItemText, Ranking

# BM25, with a mild length penalty: a long item does hold more answers than a short one.
K1, B = 1.2, 0.4
# An answer seldom repeats the words of its question, so a word also counts for the items near it.
NEIGHBOURS = (0.65, 0.5, 0.35, 0.25)
MOST_TERMS = 200
RARE_SHARE, RARE_COUNT, STRONG = 0.05, 3, 0.6
_LONGEST_CACHED = 64

_cached_terms = lru_cache(maxsize=1 << 16)(terms)


def _terms(token: str) -> list[str]:
    return _cached_terms(token) if len(token) <= _LONGEST_CACHED else terms(token)


class Ranker:
    """Holds the words of one conversation's items, and ranks the items with BM25.

    Items are kept by identity and given their order by each query, so a rewind costs nothing.
    """

    def __init__(self) -> None:
        self.lines: dict[int, str] = {}
        self._rows: dict[int, int] = {}
        self._lengths = array("i")
        self._postings: dict[str, array[int]] = {}  # row, count, row, count, ...

    def learn(self, entry: ItemText) -> None:
        self.lines[entry.identity] = entry.line
        if entry.identity in self._rows:
            return
        row = self._rows[entry.identity] = len(self._lengths)
        counts = Counter(chain.from_iterable(map(_terms, entry.text.split())))
        self._lengths.append(counts.total())
        for term, count in counts.items():
            if term not in self._postings:
                self._postings[term] = array("i")
            self._postings[term].extend((row, count))

    def rank(self, identities: list[int], request: str, most: int) -> Ranking:
        """The `most` items that are most like the request, among `identities`."""
        known = [identity for identity in identities if identity in self._rows]
        if not known:
            return Ranking([], [])
        rows = np.array([self._rows[identity] for identity in known])
        lengths = np.array(self._lengths)[rows]
        damping = K1 * (1 - B + B * lengths / max(lengths.mean(), 1))
        scores, rare = np.zeros(len(known)), np.zeros(len(known))
        for term in self._telling_terms(request):
            pairs = np.array(self._postings[term])
            counts = np.zeros(len(self._lengths))
            counts[pairs[::2]] = pairs[1::2]
            counts = counts[rows]
            holders = int(np.count_nonzero(counts))
            weight = log(1 + (len(known) - holders + 0.5) / (holders + 0.5))
            own = weight * counts * (K1 + 1) / (counts + damping)
            near = own.copy()
            for distance, share in enumerate(NEIGHBOURS, 1):
                near[distance:] = np.maximum(near[distance:], share * own[:-distance])
                near[:-distance] = np.maximum(near[:-distance], share * own[distance:])
            scores += near
            if holders <= max(RARE_COUNT, RARE_SHARE * len(known)):
                rare += own
        order = np.argsort(scores, kind="stable")[::-1][:most]  # of equals, the newest first
        best = [int(place) for place in order if scores[place] > 0]
        strong = [place for place in best if rare[place] > STRONG * rare.max()]
        return Ranking([known[place] for place in best], [known[place] for place in strong])

    def _telling_terms(self, request: str) -> list[str]:
        found = sorted(self._postings.keys() & terms(request))
        return sorted(found, key=lambda term: len(self._postings[term]))[:MOST_TERMS]
