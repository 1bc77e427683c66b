"""Joins a session's live rows and its transcripts into one history, with the original text.

The live rows say what the request holds. The transcripts have what compactions took from it, and
the prompts that were typed in mid-turn. They lag behind, and can be missing altogether.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxkeep.claude import rows
from ctxkeep.claude.rows import Call, CallResult, Row
from ctxkeep.conversation.render import catalogue, notes
from ctxkeep.plugin.channel import Json

# These refuse a copy of a folded call. Another tool might run it.
_FOLDABLE_ARGUMENTS = "Agent", "Bash", "Edit", "NotebookEdit", "PowerShell", "Write", "ctx_index"
# What the host says in the user's role: a background task's report, or a command's output.
_NOT_THE_USER = re.compile(r"<(task-notification|local-command-\w+|bash-std\w+)>")


def read(state: Json) -> Json:
    """The state from bundle/session.js, with the items and what has become of them."""
    saved = rows.saved(state["transcript"], state["sessions"], state.get("agent"))
    history = History(saved, rows.live(state["rows"]))
    return state | history.state() | {"history": history}


class _Link(NamedTuple):
    """A prompt or a response on a branch, and the link before it."""

    origin: str
    before: "_Link | None"


class History:
    """Each prompt and each response of the current branch, once, as it first was.

    A row's *origin* is the id of the prompt or the response that it is, or is a copy of.
    """

    def __init__(self, saved: Iterable[Row], live: list[Row]) -> None:
        self.live = live
        self.origins: dict[str, str] = {}  # by row
        self._originals: dict[str, list[Row]] = {}  # by origin, in order
        self._results: dict[str, CallResult] = {}  # by call
        self._first_rows: dict[str, str] = {}  # that have a call, by its id
        self._copies: set[str] = set()  # rows that compactions repeated, and hidden ones among them
        self._ends: dict[str, _Link | None] = {}  # by row: the branch that leads to it
        self._end: _Link | None = None  # of the current branch
        for row in saved:
            self._add(row)
        self.has_transcript = bool(self.origins)
        self._add_live()

    def state(self) -> Json:
        """The items, and the keys of those that the request no longer has whole."""
        entries: list[Json] = []
        changed: dict[str, list[str]] = {"dropped": [], "stubbed": [], "stubbedArguments": []}
        shown, is_live = self._shown(), False
        for step, origin in enumerate(self._branch()):
            own = self._originals[origin]
            # A prompt of mid-turn hangs on the row before it, and stays or goes with that.
            is_live = is_live if own[0].role == "queued" else (origin, "text") in shown
            for entry in self._entries(origin, own):
                message = entries[-1]["message"] if entries and own[0].role == "queued" else step
                entries.append(entry | {"step": step, "message": message})
                for change in _changes(entries[-1], shown) if is_live else ["dropped"]:
                    changed[change].append(entry["key"])
        return {"start": 0, "items": entries, **changed}

    def _add(self, row: Row) -> None:
        if row.id in self._ends:  # a fork's transcript starts with rows of its parent's
            self._end = self._ends[row.id]
            return
        calls = [call.id for call in row.calls] + [result.id for result in row.results]
        known = map(self._first_rows.get, calls)
        first = row.copy_of if row.copy_of in self._ends else next(filter(None, known), None)
        is_copy = all(result.id in self._results for result in row.results)
        for result in row.results:
            self._results.setdefault(result.id, result)
        if not row.role and row.parent in self._copies:
            self._copies.add(row.id)
            self._ends[row.id] = self._ends[row.parent]
            return
        if first and is_copy:  # a rewind to a copy is one to what it repeats
            self._copies.add(row.id)
            self._ends[row.id] = self._ends[first]
            if first in self.origins and not row.results:
                self.origins[row.id] = self.origins[first]
            return
        if row.role == "assistant":
            self._first_rows |= {call.id: row.id for call in row.calls}
            self._add_original(row, row.response or row.id)
        elif row.role and not row.results and notes.own_text(row.text) is not None:
            if row.role == "user":  # after a rewind, its parent is an earlier row
                self._end = self._ends.get(row.parent, self._end) if row.parent else None
            self._add_original(row, row.copy_of or row.id)
        self._ends[row.id] = self._end

    def _add_original(self, row: Row, origin: str) -> None:
        self.origins[row.id] = origin
        self._originals.setdefault(origin, []).append(row)
        self._end = _Link(origin, self._end)

    def _add_live(self) -> None:
        """Add the rows that no transcript has. A response ends once its calls have results."""
        response, unanswered = "", set[str]()
        for row in self.live:
            if row.id not in self._ends:
                self._add(row._replace(response=response))
            unanswered |= {call.id for call in row.calls}
            unanswered -= {result.id for result in row.results}
            if row.role == "assistant":
                response = self.origins.get(row.id, "")
            elif not unanswered:
                response = ""

    def _branch(self) -> list[str]:
        """The origins of the live rows and of all that led to them, in order."""
        live = {self.origins.get(row.id) for row in self.live}
        led, link = [], self._end
        while link:
            led.append(link.origin)
            link = link.before
        # A rewind may just have taken some off the end.
        last = next((place for place, origin in enumerate(led) if origin in live), 0)
        while last and self._originals[led[last - 1]][0].role == "queued":
            last -= 1
        wanted = live.union(led[last:])
        return [origin for origin in self._originals if origin in wanted]

    def _shown(self) -> dict[tuple[str, str], str]:
        """What the request has of each text and each call's arguments, by its key."""
        shown: dict[tuple[str, str], str] = {}
        for row in self.live:
            if origin := self.origins.get(row.id):
                shown[origin, "text"] = joined([shown.get((origin, "text"), ""), row.text])
            shown |= {(call.id, "arguments"): call.arguments for call in row.calls}
            shown |= {(result.id, "text"): result.text for result in row.results}
        return shown

    def _entries(self, origin: str, own: list[Row]) -> Iterator[Json]:
        """The items of one prompt or one response."""
        text, calls = joined(row.text for row in own), [call for row in own for call in row.calls]
        said = {"key": origin, "text": text}
        if own[0].role == "assistant":
            if text:  # hidden rows can hang on a last reply, and would go if it were written anew
                yield said | {"kind": "reply", "fixed": [] if calls else ["reply"]}
            yield from (self._call_entry(call) for call in calls if call.id in self._results)
        elif notice := _NOT_THE_USER.match(text):
            yield said | {"kind": "tool", "tool": notice[1], "late": True, "fixed": ["result"]}
        else:
            yield said | {"kind": "user", "media": own[0].media}

    def _call_entry(self, call: Call) -> Json:
        result = self._results[call.id]
        return {
            "kind": "tool",
            "key": call.id,
            "text": result.text,
            "tool": call.tool,
            "arguments": call.arguments,
            "failed": result.failed,
            "media": result.media,
            "fixed": [] if call.tool in _FOLDABLE_ARGUMENTS else ["arguments"],
        }


def joined(texts: Iterable[str]) -> str:
    """The text of a response, from that of its rows."""
    return "\n\n".join(filter(None, texts))


def _changes(entry: Json, shown: dict[tuple[str, str], str]) -> Iterator[str]:
    """Which parts of a live item are stubs. The entry gets the number that they show."""
    for field, change in ("text", "stubbed"), ("arguments", "stubbedArguments"):
        if entry["kind"] == "user" or (text := shown.get((entry["key"], field))) is None:
            continue
        if number := catalogue.number_in_stub(text):
            entry["number"] = number
        if number or 2 * len(text) < len(entry[field]):  # the host can clear a result too
            yield change
