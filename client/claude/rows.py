"""The host's rows, from its transcripts and from its events, in one shape.

A row is a prompt, one block of a response, a result, or something that the model never sees.
"""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from ctxkeep.conversation.formats import blocks
from ctxkeep.conversation.surface import References
from ctxkeep.plugin.channel import Json

_ID = re.compile(r"[\w@.-]+")  # of a session or an agent


class Call(NamedTuple):
    """A tool call."""

    id: str
    tool: str
    arguments: str  # JSON


class CallResult(NamedTuple):
    """What a call returned."""

    id: str
    text: str
    failed: bool
    media: int = 0


class Abridged(NamedTuple):
    """What the plugin keeps in the transcript of a result that it gave references."""

    id: str  # of the call
    text: str  # as it was
    references: References


class Row(NamedTuple):
    """One row of a conversation."""

    id: str
    parent: str | None
    role: str = ""  # "user", "assistant", or "queued" for a prompt that was typed in mid-turn
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[CallResult, ...] = ()
    response: str = ""  # the id of the response that it is a block of, if that is known
    copy_of: str = ""  # the row that a compaction has repeated in this one
    media: int = 0
    abridged: Abridged | None = None
    cache: tuple[float, bool] | None = None  # when its request was cached, and if for an hour


def live(messages: list[Json], after: str | None = None) -> list[Row]:
    """The rows that the conversation now has, or those `after` one, from bundle/session.js."""
    rows: list[Row] = []
    for message in messages:
        calls = (_call(use["id"], use["tool"], use["input"]) for use in message["calls"])
        results = (CallResult(**result) for result in message["results"])
        parent = rows[-1].id if rows else after
        rows.append(
            Row(message["id"], parent, message["role"], message["text"], (*calls,), (*results,))
        )
    return rows


def saved(transcript: str, sessions: list[str], agent: str | None) -> Iterator[Row]:
    """The rows in the transcripts of these sessions, and of an agent of this transcript's."""
    if not transcript:
        return
    folder, own = Path(transcript).parent, Path(transcript).stem
    paths = [_found(folder, f"{session}.jsonl") for session in sessions if _ID.fullmatch(session)]
    if agent and _ID.fullmatch(agent):
        paths.append(folder / own / "subagents" / f"agent-{agent}.jsonl")
    for path in paths:
        with suppress(OSError):  # the host deletes old ones
            yield from _transcript(path).rows()


def _found(folder: Path, name: str) -> Path:
    """A transcript in this folder, or else in another project's: a fork may run elsewhere."""
    beside = folder / name
    return beside if beside.exists() else next(folder.parent.glob(f"*/{name}"), beside)


class _Transcript:
    """Reads a transcript as it grows."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._rows: list[Row] = []
        self._end, self._last_line = 0, b""

    def rows(self) -> list[Row]:
        with self._lock, self._path.open("rb") as file:
            file.seek(self._end - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:  # it was written anew
                self._rows, self._end = [], file.seek(0)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._end, self._last_line = self._end + len(line), line
                with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    self._rows += [_saved_row(json.loads(line))] if b'"uuid"' in line else []
            return list(self._rows)


_transcript = lru_cache(maxsize=16)(_Transcript)


def _saved_row(saved: Json) -> Row:
    parent = saved.get("parentUuid") or saved.get("logicalParentUuid")
    row = Row(saved["uuid"], parent, copy_of=saved.get("copyOf") or "")
    if (own := saved.get("pluginRow") or {}).get("name") == "ctxkeep.abridged":
        return row._replace(abridged=msgspec.convert(own["data"], Abridged))
    if (attachment := saved.get("attachment") or {}).get("type") == "queued_command":
        return row._replace(role="queued", text=blocks.text_of(attachment["prompt"]))
    if (
        saved["type"] not in ("user", "assistant")
        or saved.get("isMeta")
        or saved.get("isCompactSummary")
    ):
        return row
    content = saved["message"]["content"]
    calls = (_call(b["id"], b["name"], b["input"]) for b in blocks.blocks_of(content, "tool_use"))
    results = (
        CallResult(
            b["tool_use_id"],
            blocks.text_of(b.get("content")),
            bool(b.get("is_error")),
            _media(b.get("content")),
        )
        for b in blocks.blocks_of(content, "tool_result")
    )
    return row._replace(
        role=saved["type"],
        text=blocks.text_of(content),
        calls=(*calls,),
        results=(*results,),
        response=saved["message"].get("id") or "",
        media=_media(content),
        cache=_cache(saved),
    )


def _cache(saved: Json) -> tuple[float, bool] | None:
    if not (lifetime := saved.get("promptCacheRequested")) or saved.get("copyOf"):
        return None
    return datetime.fromisoformat(saved["timestamp"]).timestamp(), lifetime == "1h"


def _call(id: str, tool: str, arguments: object) -> Call:
    return Call(id, tool, json.dumps(arguments, ensure_ascii=False, separators=(",", ":")))


def _media(content: object) -> int:
    return sum(len(blocks.blocks_of(content, kind)) for kind in ("image", "document"))
