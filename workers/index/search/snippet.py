"""Picks the part of a chunk that answers a query."""

import re
from bisect import bisect_right
from collections import Counter
from typing import NamedTuple

from ctxkeep.common.text.normalise import Places, Span, find_caseless, normalise
from ctxkeep.common.text.words import STOP_WORDS, WORD, parts, stem
from ctxkeep.workers.index.search.query import Query

SIZE = 450
_SENTENCE_END = re.compile(  # it starts with one class, which is much quicker to search for
    r"[\n。！？.!?](?:(?<=\n)\n*|(?<=[。！？])|(?<=[a-z0-9)\"”]{2}.) (?=[A-Z\"“]))"
)


class Match(NamedTuple):
    start: int
    end: int
    term: str


def choose(text: str, query: Query, full: bool) -> tuple[int, int, list[Span]]:
    """The snippet's start and end in `text`, and the spans to highlight within the snippet."""
    normal = normalise(text)
    start, end, spans = _choose(normal, query, full)
    places = Places(text, normal)
    first, last = places.start(start), places.end(end)
    return first, last, [(places.start(a) - first, places.end(b) - first) for a, b in spans]


def _choose(text: str, query: Query, full: bool) -> tuple[int, int, list[Span]]:
    """As `choose`, for normalised text, and with spans that count from its start."""
    exact = [Match(*span, "") for span in find_caseless(text, query.needle)]
    matches = exact or _term_matches(text, query)
    start, end = 0, len(text)
    if not full and end > SIZE:
        start, end = _window(text, matches)
    spans: list[Span] = []
    for match in sorted(matches):
        begins, ends = max(match.start, start), min(match.end, end)
        if spans and begins <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], ends)
        elif begins < ends:
            spans.append((begins, ends))
    return start, end, spans


def _term_matches(text: str, query: Query) -> list[Match]:
    words = {word for term in query.terms for word in WORD.findall(term.literal)}
    stems = {stem(word) for word in words - STOP_WORDS or words}
    matches = []
    # Stemming is slow, and leaves these letters.
    starts = re.compile("|".join(re.escape(root[: min(3, len(root) - 1)]) for root in stems))
    for word in WORD.finditer(text) if stems else ():
        if not starts.search(lowered := word[0].casefold()):
            continue
        position, pieces = word.start(), parts(word[0])
        for piece in [word[0]] if stem(lowered) in stems else pieces:
            if (root := stem(piece.casefold())) in stems:
                matches.append(Match(position, position + len(piece), root))
            position += len(piece)
    found = {match.term for match in matches}
    for term in query.terms:  # bigrams, punctuation, and text inside a longer word
        if term.unspaced or (
            stem(term.literal) not in found and (len(term.literal) > 3 or not term.match)
        ):
            matches += [Match(*span, term.literal) for span in find_caseless(text, term.literal)]
    return matches


def _window(text: str, matches: list[Match]) -> Span:
    """The sentence or line with the most telling terms, and the better of what surrounds it."""
    edges = sorted({0, *map(re.Match.end, _SENTENCE_END.finditer(text)), len(text)})
    scores = _scores(edges, matches)
    first = last = scores.index(max(scores))
    start, end = edges[first], edges[first + 1]
    inside = sorted(match for match in matches if start <= match.start < end)
    if inside and not inside[0].term:  # the exact text, which may cross lines
        end = max(end, inside[0].end)
    if end - start > SIZE:
        return _within(text, inside, start, end)
    while True:
        before = scores[first - 1] if first and end - edges[first - 1] <= SIZE else -1
        has_next = last + 1 < len(scores)
        after = scores[last + 1] if has_next and edges[last + 2] - start <= SIZE else -1
        if before < 0 and after < 0:
            break
        # With nothing to choose between them, keep the best line near the middle.
        centre = inside[0].start if inside else start
        if (before, end - centre) > (after, 2 * (centre - start)):
            first -= 1
        else:
            last += 1
        start, end = edges[first], max(end, edges[last + 1])
    if SIZE - (end - start) < 80:
        return start, end
    if end < len(text) and (not first or scores[last + has_next] >= scores[first - 1]):
        return start, _at_space(text, min(len(text), start + SIZE), -1)
    return _at_space(text, max(0, end - SIZE), 1), end


def _scores(edges: list[int], matches: list[Match]) -> list[float]:
    """How telling the sentence after each edge is. A term that many have counts for less."""
    held = sorted({(bisect_right(edges, match.start) - 1, match.term) for match in matches})
    spread = Counter(term for _, term in held)
    scores = [0.0] * (len(edges) - 1)
    for sentence, term in held:
        scores[sentence] += spread[term] ** -0.5
    return scores


def _within(text: str, matches: list[Match], start: int, end: int) -> Span:
    """Part of an overlong line, centred on the stretch with the most different terms."""

    def stretch(first: Match) -> list[Match]:
        return [
            first,
            *(m for m in matches if first.start < m.start and m.end <= first.start + SIZE),
        ]

    if matches:
        best = stretch(max(matches[:50], key=lambda first: len({m.term for m in stretch(first)})))
        spare = max(0, SIZE - (max(match.end for match in best) - best[0].start))
        start = max(start, min(best[0].start - spare // 2, end - SIZE))
    return start, start + SIZE


def _at_space(text: str, position: int, direction: int) -> int:
    """The nearest word boundary in that direction, if one is close."""
    if position in (0, len(text)):
        return position
    near = range(position, position + 20 * direction, direction)
    return next((place for place in near if text[place - 1 : place] == " "), position)
