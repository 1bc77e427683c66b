"""ctx_search: the exact text first, then chunks with all the terms, then those with any."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import islice

from apsw import Connection

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.text.normalise import caseless
from ctxkeep.common.text.words import WORD
from ctxkeep.common.wire.index import Hit, Search
from ctxkeep.workers.index.search import scope as scopes
from ctxkeep.workers.index.search import snippet, tokens
from ctxkeep.workers.index.search.passages import Finder, Passage
from ctxkeep.workers.index.search.query import Query, any_of, parse
from ctxkeep.workers.index.search.scope import Scope
from ctxkeep.workers.index.store import lookups

_EXAMINED = 12  # chunks read in each pass, beyond the number of hits asked for
_SCANNED = 500  # chunks that one substring pass goes through
_STRAY_TERMS = 3
_SIGNS_AS_SPACES = {code: code if chr(code).isalnum() else " " for code in range(128)}


class Tier(IntEnum):
    """How well a chunk matches: it has the exact text, all of the terms, or any of them."""

    EXACT = 0
    ALL = 1
    ANY = 2
    NONE = 3


_GOOD = Tier.ALL, False


@dataclass
class Contender:
    """A chunk that may become a hit."""

    passage: Passage
    text: str
    tier: Tier
    lowered: str
    roots: list[str]  # of the query's terms
    by_command: bool  # it is output, and has a term only in its title, as all of its chunks do

    @property
    def rank(self) -> tuple[Tier, bool]:
        return self.tier, self.by_command

    @cached_property
    def words(self) -> set[str]:
        return _words(self.lowered)

    @cached_property
    def matched_words(self) -> set[str]:
        """The words on lines with a term."""
        lines = self.lowered.split("\n")
        return _words("\n".join(line for root in self.roots for line in lines if root in line))

    @property
    def place(self) -> tuple[str, int]:
        return self.passage.ref, self.passage.chunk

    def is_copy_of(self, other: "Contender") -> bool:
        """Whether one is a document and the other is output that prints the same passage."""
        differ_in_kind = self.passage.is_document != other.passage.is_document
        return differ_in_kind and self.shares_passage_with(other)

    def shares_passage_with(self, other: "Contender") -> bool:
        return self._is_within(other) or other._is_within(self)

    def _is_within(self, other: "Contender") -> bool:
        """Whether the other has the line that matches best, and much of the rest."""
        lines = [line.strip() for line in self.lowered.split("\n")]
        best = max(lines, key=lambda line: (sum(root in line for root in self.roots), len(line)))
        shared = sum(len(line) for line in lines if line in other.lowered)
        return best in other.lowered and shared >= 0.3 * sum(map(len, lines))

    def repeats(self, other: "Contender") -> bool:
        """Whether it is like the other, numbers aside, as a whole and in the lines that match."""
        return (
            other.tier <= self.tier
            and _overlap(self.words, other.words) >= 0.6
            and _overlap(self.matched_words, other.matched_words) >= 0.85
        )


class Shortlist:
    """Collects the best chunks for a query, and keeps near-identical ones apart."""

    def __init__(self, finder: Finder, query: Query, size: int) -> None:
        self._finder, self._query, self._size = finder, query, size
        self._distinct: list[Contender] = []
        self._repeats: list[Contender] = []
        self._seen: set[Passage] = set()

    def full(self, tier: Tier) -> bool:
        good = (found.tier <= tier and not found.by_command for found in self._distinct)
        return sum(good) >= self._size

    def has_any_by_command(self) -> bool:
        return any(found.by_command for found in self._distinct + self._repeats)

    def wants_weaker(self) -> bool:
        """Whether a chunk with only some of the terms could still be among the `best`."""
        distinct, repeats = (
            sum(found.tier < Tier.ANY for found in held) for held in (self._distinct, self._repeats)
        )
        return distinct < self._size and (distinct < 2 or distinct + repeats < self._size)

    def gather(self, passages: Iterable[Passage], aim: Tier, at_least: Tier | None) -> None:
        """Take passages until enough are of tier `aim`. `at_least` is what the pass proves."""
        shapes: set[int | None] = set()
        examined = 0
        for passage in passages:
            if passage in self._seen:
                continue
            self._seen.add(passage)
            self._add(passage, at_least)
            examined += passage.shape is None or passage.shape not in shapes
            shapes.add(passage.shape)
            if self.full(aim) or examined >= self._size + _EXAMINED:
                return

    def best(self) -> list[Contender]:
        """The hits, best first.

        Repeats of a good hit go before weaker hits, but never take the last place from one.
        """
        distinct = sorted(self._distinct, key=lambda found: found.rank)
        repeats = sorted(self._repeats, key=lambda found: found.rank)
        chosen = [found for found in distinct if found.rank <= _GOOD]
        weak = distinct[len(chosen) :]
        good_repeats = [found for found in repeats if found.rank <= _GOOD]
        room = self._size - len(chosen) - (len(chosen) == 1 and bool(weak))
        chosen += [*good_repeats[: max(0, room)], *weak, *repeats[len(good_repeats) :]]
        return sorted(chosen[: self._size], key=lambda found: found.rank)

    def _add(self, passage: Passage, at_least: Tier | None) -> None:
        text = self._finder.reader.between(passage.text, passage.start, passage.end)
        lowered, roots = caseless(text), [term.root for term in self._query.terms]
        title = caseless(tokens.title(passage.title, passage.heading))
        with_title, needle = f"{title}\0{lowered}", self._query.needle
        by_command = not passage.is_document and any(r in title and r not in lowered for r in roots)
        if needle in lowered or (needle in title and passage.is_document):
            tier = Tier.EXACT
        elif needle in title:
            tier = Tier.ALL
        elif at_least is None:
            tier = Tier.ALL if all(root in with_title for root in roots) else Tier.ANY
        else:
            tier = at_least
        found = Contender(passage, text, tier, lowered, roots, by_command)
        for held in self._distinct, self._repeats:  # the same chunk, found again with more text
            same = [o for o in held if o.place == found.place or found.is_copy_of(o)]
            # Of two copies that match as well, the document stays.
            if any(
                (o.rank, not o.passage.is_document) <= (found.rank, not passage.is_document)
                for o in same
            ):
                return
            held[:] = [other for other in held if not any(other is each for each in same)]
        repeated = any(found.repeats(other) for other in self._distinct)
        (self._repeats if repeated else self._distinct).append(found)


def search(db: Connection, request: Search, deadline: Deadline) -> list[Hit]:
    """The best hits.

    An earlier run is among them only if no current text matches as well. A document that has all
    the terms gets the last place, if output has taken every one.
    """
    query = parse(request.query)

    def best(scope: Scope, size: int, to_beat: Tier, *, crowded: bool = True) -> list[Contender]:
        finder = Finder(db, scope, size, crowded, deadline)
        shortlist = Shortlist(finder, query, size)
        _gather(shortlist, finder, query, to_beat)
        if shortlist.has_any_by_command() and not shortlist.full(Tier.ALL):
            terms = " AND ".join(term.match for term in query.terms if term.match)
            shortlist.gather(
                finder.ranked_unless_common(f"body: ({terms})") if terms else (), Tier.ALL, Tier.ALL
            )
        return [found for found in shortlist.best() if found.tier < to_beat]

    if request.ref is not None:
        lookups.find(db, request.project, request.ref)
        scope = scopes.one_ref(db, request.ref)
        return [
            _hit(f, query, request.full, scope.earlier)
            for f in best(scope, request.limit, Tier.NONE)
        ]
    project = db.execute("SELECT id FROM projects WHERE path = ?", (request.project,)).get
    if project is None and request.project is not None:
        return []
    earlier_runs, documents = scopes.earlier_runs(project), scopes.documents(project)
    has_earlier = earlier_runs.exists(db)
    crowded = has_earlier or project is None or scopes.unlisted(project).exists(db)
    current = best(scopes.current(project), request.limit, Tier.NONE, crowded=crowded)
    to_beat = current[0].tier if current else Tier.NONE
    older = (
        best(earlier_runs, request.limit, to_beat) if has_earlier and to_beat > Tier.EXACT else []
    )
    chosen = [*older, *current][: request.limit]
    only_output = not any(found.passage.is_document for found in chosen)
    if only_output and len(chosen) == request.limit > 1 and documents.exists(db):
        as_good = Tier(max(Tier.ALL, chosen[-1].tier) + 1)
        for document in best(documents, 1, as_good, crowded=project is None):
            copies = (place for place, found in enumerate(chosen) if document.is_copy_of(found))
            chosen[next(copies, -1)] = document
    name = request.conversation if isinstance(request.conversation, str) else None
    if request.conversation and (said := scopes.of_conversations(db, project, name)):
        chosen = _merged(best(said, request.limit, Tier.NONE), chosen)[: request.limit]
    return [_hit(found, query, request.full, found in older) for found in chosen]


def _merged(said: list[Contender], stored: list[Contender]) -> list[Contender]:
    """A conversation's hits and the project's, by rank and then in turn.

    A passage that both have, as a log and its digest do, is given once.
    """
    ours = [found for found in stored if not any(map(found.shares_passage_with, said))]
    in_turn = sorted([*enumerate(said), *enumerate(ours)], key=lambda pair: (pair[1].rank, pair[0]))
    return [found for _, found in in_turn]


def _gather(shortlist: Shortlist, finder: Finder, query: Query, to_beat: Tier) -> None:
    """Fill the shortlist, from the strictest pass to the loosest that can be of use."""
    one_word = [term.match for term in query.terms] == [f"({query.phrase})"]
    if query.phrase and (one_word or finder.may_contain(query.needle)):
        shortlist.gather(
            finder.ranked_unless_common(query.phrase), Tier.EXACT, Tier.ALL if one_word else None
        )
    if not shortlist.full(Tier.EXACT):
        shortlist.gather(islice(finder.containing(query.needle), _SCANNED), Tier.EXACT, None)
    if one_word or to_beat <= Tier.ALL or shortlist.full(Tier.ALL):
        return
    known = [term for term in query.terms if finder.has_word(term.match)]
    # A term that is no word of the text may still be inside one, or be punctuation.
    strays = [term for term in query.terms if term not in known]
    if known and not strays:
        shortlist.gather(
            finder.ranked_unless_common(" AND ".join(term.match for term in known)),
            Tier.ALL,
            Tier.ALL,
        )
    # With strays, only this pass finds the chunks that have all the terms.
    useful = not shortlist.full(Tier.ALL) if strays else len(known) > 1 and shortlist.wants_weaker()
    if known and useful:
        shortlist.gather(finder.ranked(any_of(known)), Tier.ANY, None if strays else Tier.ANY)
    for term in strays[:_STRAY_TERMS]:
        telling = len(term.literal) > 2 or not (term.literal.isascii() and term.literal.isalnum())
        if telling and term.literal != query.needle and not shortlist.full(Tier.ALL):
            shortlist.gather(islice(finder.containing(term.literal), _SCANNED), Tier.ALL, None)


def _hit(found: Contender, query: Query, full: bool, earlier: bool) -> Hit:
    passage, text = found.passage, found.text
    start, end, matches = snippet.choose(text, query, full)
    title = tokens.title(passage.title, passage.heading)
    line = passage.line + text.count("\n", 0, start)
    return Hit(title, text[start:end], passage.ref, line, matches, earlier)


def _words(text: str) -> set[str]:
    words = text.translate(_SIGNS_AS_SPACES).split() if text.isascii() else WORD.findall(text)
    return set(filter(str.isalpha, words))


def _overlap(a: set[str], b: set[str]) -> float:
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if a or b else 1
