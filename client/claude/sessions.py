"""Turns a session's history into the keeper's items, and says what the request has of each."""

import re
from collections.abc import Iterator

from ctxkeep.claude import rows
from ctxkeep.claude.history import History, joined
from ctxkeep.claude.rows import Call, Row
from ctxkeep.conversation.render import catalogue
from ctxkeep.conversation.surface import References
from ctxkeep.plugin.channel import Json

# What the host says in the user's role: a background task's report, or a command's output.
_NOT_THE_USER = re.compile(r"<(task-notification|local-command-\w+|bash-std\w+)>")
_REMEMBERED = 32  # sessions
_UNKNOWN = {"start": 1 << 62, "items": []}  # has the plugin send all rows

_readers: dict[str, "Reader"] = {}  # by session, the latest last


def read(state: Json) -> Json:
    """The state from bundle/session.js, completed as plugin/sessions.py takes it.

    It has all live rows, or those `after` the last that were sent. A `new` row is one that the host
    is about to add.
    """
    reader = _readers.pop(state["id"], None)
    if not (after := state.get("after")):
        saved = rows.saved(state["transcript"], state["sessions"], state.get("agent"))
        history = History(saved, rows.live(state["rows"]))
        history.abridged |= reader.history.abridged if reader else {}  # the transcript lags
        reader = Reader(history)
    elif reader and reader.history.live and reader.history.live[-1].id == after:
        reader.history.extend(rows.live(state["rows"], after))
    else:
        return state | _UNKNOWN
    _readers[state["id"]] = reader
    if len(_readers) > _REMEMBERED:
        del _readers[next(iter(_readers))]
    saved_cache = reader.history.cache or (None, False)
    cache = dict(zip(("cachedAt", "longCache"), state.get("cache") or saved_cache, strict=True))
    return state | cache | reader.news(state.get("new")) | {"history": reader.history}


class Reader:
    """Reads a history as it grows."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._shown: dict[tuple[str, str], str] = {}  # each text and arguments in the request
        self._changed = {name: set[str]() for name in ("dropped", "stubbed", "stubbedArguments")}
        self._references: dict[str, References] = {}
        self._rows = 0  # how many of the live rows were read
        self._step, self._start = 0, 0  # the last step that was read, and its first item

    def news(self, new: Json | None) -> Json:
        """The items from the last step that was read on, and the keys of all that are changed."""
        history, start = self.history, self._start
        entries: list[Json] = []
        self._take_live_rows()
        is_live = True
        for step in range(self._step, len(history.branch)):
            own = history.originals[origin := history.branch[step]]
            # A prompt of mid-turn hangs on the row before it, and stays or goes with that.
            is_queued = own[0].role == "queued"
            is_live = is_live if is_queued else (origin, "text") in self._shown
            self._step, self._start = step, start + len(entries)
            for entry in self._entries(origin, own):
                entries.append(entry | {"step": step, "message": step - is_queued})
                self._note_changes(entries[-1], is_live)
        entries += self._new_entry(new) if new else []
        changes = self._changed | {"abridged": self._references, "references": self._references}
        return {"start": start, "items": entries, **changes}

    def _take_live_rows(self) -> None:
        shown = self._shown
        for row in self.history.live[self._rows :]:
            if origin := self.history.origins.get(row.id):
                shown[origin, "text"] = joined([shown.get((origin, "text"), ""), row.text])
            shown |= {(call.id, "arguments"): call.arguments for call in row.calls}
            shown |= {(result.id, "text"): result.text for result in row.results}
        self._rows = len(self.history.live)

    def _entries(self, origin: str, own: list[Row]) -> Iterator[Json]:
        """The items of one prompt or one response. Calls are in the order of their results."""
        text, calls = joined(row.text for row in own), [call for row in own for call in row.calls]
        said, results = {"key": origin, "text": text}, self.history.results
        if own[0].role == "assistant":
            if text:  # hidden rows can hang on a last reply, and would go if it were written anew
                yield said | {"kind": "reply", "fixed": [] if calls else ["reply"]}
            answered = sorted((results[call.id], call) for call in calls if call.id in results)
            yield from (
                _call_entry(call, result) | self._original(call) for (_, result), call in answered
            )
        elif notice := _NOT_THE_USER.match(text):
            yield said | {"kind": "tool", "tool": notice[1], "late": True, "fixed": ["result"]}
        else:
            yield said | {"kind": "user", "media": own[0].media}

    def _original(self, call: Call) -> Json:
        abridged = self.history.abridged.get(call.id)
        return {"text": abridged.text} if abridged else {}

    def _new_entry(self, new: Json) -> list[Json]:
        """The item of a prompt or a result that the host has yet to add."""
        (row,), step = rows.live([new]), self._step
        if not row.results:
            return [{"kind": "user", "key": row.id, "text": row.text, "step": -1, "message": -1}]
        own = self.history.originals[self.history.branch[-1]] if self.history.branch else []
        calls = (call for each in own for call in each.calls if call.id == row.results[0].id)
        return [
            _call_entry(call, row.results[0]) | {"step": step, "message": step} for call in calls
        ]

    def _note_changes(self, entry: Json, is_live: bool) -> None:
        """Note what the request lacks of an item. The entry gets the number that a stub shows."""
        key = entry["key"]
        if not is_live:
            self._changed["dropped"].add(key)
        for field, change in ("text", "stubbed"), ("arguments", "stubbedArguments"):
            if entry["kind"] == "user" or (text := self._shown.get((key, field))) is None:
                continue
            if number := catalogue.number_in_stub(text):
                entry["number"] = number
                self._changed[change].add(key)
            elif field == "text" and key in self.history.abridged and text != entry["text"]:
                self._references[key] = self.history.abridged[key].references
            elif 2 * len(text) < len(entry[field]):  # the host can clear a result too
                self._changed[change].add(key)


def _call_entry(call: Call, result: rows.CallResult) -> Json:
    return {
        "kind": "tool",
        "key": call.id,
        "text": result.text,
        "tool": call.tool,
        "arguments": call.arguments,
        "failed": result.failed,
        "media": result.media,
    }
