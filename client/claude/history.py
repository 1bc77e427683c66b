"""Joins a session's live rows and its transcripts into one history, with the original text.

The live rows say what the request holds. The transcripts have what compactions took from it, and
the prompts that were typed in mid-turn. They lag behind, and can be missing altogether.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ctxkeep.claude.rows import Abridged, Call, CallResult, Row
from ctxkeep.conversation.render import notes


class _Link(NamedTuple):
    """A prompt or a response on a branch, and the link before it."""

    origin: str
    before: "_Link | None"


class History:
    """Each prompt and each response of the current branch, once, as it first was.

    A row's *origin* is the id of the first row of the prompt or the response that it is a part or a
    copy of.
    """

    def __init__(self, saved: Iterable[Row], live: list[Row]) -> None:
        self.live: list[Row] = []
        self.branch: list[str] = []  # origins, in order
        self.origins: dict[str, str] = {}  # by row
        self.originals: dict[str, list[Row]] = {}  # by origin, in order
        self.results: dict[str, tuple[int, CallResult]] = {}  # by call, each with its place in time
        self.abridged: dict[str, Abridged] = {}  # by call
        self.cache: tuple[float, bool] | None = None  # as the last saved response left it
        self.was_rewound = False
        self._responses: dict[str, str] = {}  # origins, by the response's id
        self._first_rows: dict[str, str] = {}  # that have a call, by its id
        self._copies: set[str] = set()  # rows that compactions repeated, and hidden ones among them
        self._ends: dict[str, _Link | None] = {}  # by row: the branch that leads to it
        self._end: _Link | None = None  # of the current branch
        self._response, self._unanswered = "", set[str]()  # of the last live rows
        for row in saved:
            self._add(row)
        self.has_transcript = bool(self.origins)
        self.extend(live)
        self.branch = self._current_branch()

    def extend(self, live: list[Row]) -> None:
        """Add live rows. They lack a response's id, so one ends once its calls have results."""
        for row in live:
            self.live.append(row)
            if row.id not in self._ends:
                self._add(row._replace(response=self._response))
            self._unanswered |= {call.id for call in row.calls}
            self._unanswered -= {result.id for result in row.results}
            if row.role == "assistant":
                self._response = self.origins.get(row.id, "")
            elif not self._unanswered:
                self._response = ""

    def calls_beside(self, call: str) -> list[Call]:
        """All calls of the response that made this one, in order."""
        origin = self.origins.get(self._first_rows.get(call, ""), "")
        return [each for row in self.originals.get(origin, ()) for each in row.calls]

    def _add(self, row: Row) -> None:
        if row.id in self._ends:  # a fork's transcript starts with rows of its parent's
            self._end = self._ends[row.id]
            return
        self.cache = row.cache or self.cache
        if row.abridged:
            self.abridged[row.abridged.id] = row.abridged
        if repeated := self._repeated_by(row):  # a rewind to a copy is one to what it repeats
            self._copies.add(row.id)
            self._ends[row.id] = self._ends[repeated]
            if row.role and not row.results and repeated in self.origins:
                self.origins[row.id] = self.origins[repeated]
            return
        for result in row.results:
            self.results.setdefault(result.id, (len(self.results), result))
        if row.role == "assistant":
            self._first_rows |= {call.id: row.id for call in row.calls}
            origin = self._responses.setdefault(row.response or row.id, row.id)
            self._responses[origin] = origin
            self._add_original(row, origin)
        elif row.role and not row.results and notes.own_text(row.text) is not None:
            if row.role == "user":  # after a rewind, its parent is an earlier row
                self._end = self._ends.get(row.parent, self._end) if row.parent else None
            self._add_original(row, row.copy_of or row.id)
        # After a rewind, a hidden row can be the first that hangs on an earlier one.
        self._ends[row.id] = self._end if row.role else self._ends.get(row.parent or "", self._end)

    def _repeated_by(self, row: Row) -> str | None:
        """The earlier row that this one repeats, or else hangs on a copy of."""
        if not row.role and row.parent in self._copies:
            return row.parent
        if not all(result.id in self.results for result in row.results):
            return None
        if row.copy_of in self._ends:
            return row.copy_of
        calls = [call.id for call in row.calls] + [result.id for result in row.results]
        return next(filter(None, map(self._first_rows.get, calls)), None)

    def _add_original(self, row: Row, origin: str) -> None:
        self.origins[row.id] = origin
        if origin not in self.originals:
            self.branch.append(origin)
        self.originals.setdefault(origin, []).append(row)
        self._end = _Link(origin, self._end)

    def _current_branch(self) -> list[str]:
        """The origins of the live rows and of all that led to them, in order."""
        live = {self.origins.get(row.id) for row in self.live}
        led, link = [], self._end
        while link:
            led.append(link.origin)
            link = link.before
        # A rewind may just have taken some off the end.
        last = next((place for place, origin in enumerate(led) if origin in live), 0)
        while last and self.originals[led[last - 1]][0].role == "queued":
            last -= 1
        wanted = live.union(led[last:])
        self.was_rewound = not wanted.issuperset(self.originals)
        return [origin for origin in self.originals if origin in wanted]


def joined(texts: Iterable[str]) -> str:
    """The text of a response, from that of its rows."""
    return "\n\n".join(filter(None, texts))
