"""Finds and reads saved conversations: hosts' own transcripts, and plain lists of messages."""

import glob
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ctxkeep import host_homes
from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.decode import decode
from ctxkeep.conversation.formats import Message
from ctxkeep.replay import saved_claude, saved_codex, saved_pi
from ctxkeep.replay.recording import Recording, Rows

_HOSTS = saved_claude, saved_codex, saved_pi
_MOST_FORKS = 100  # of one another
_FIRST_ROWS = 30  # a transcript says within these whose it is, and where it was made


def host_folders() -> list[Path]:
    """Where Claude Code, Codex and pi keep their transcripts."""
    return [
        host_homes.claude() / "projects",
        host_homes.codex() / "sessions",
        host_homes.pi() / "sessions",
    ]


def newest_first(folders: Iterable[Path]) -> list[Path]:
    """The files of JSON or JSON lines anywhere in these folders."""
    files = (file for folder in folders for file in folder.rglob("*.json*") if file.is_file())
    saved = (file for file in files if file.suffix in (".json", ".jsonl"))
    return sorted(saved, key=lambda file: file.stat().st_mtime, reverse=True)


def of_project(project: str) -> Iterator[Path]:
    """The hosts' transcripts that were made in this project, newest first."""
    for file in newest_first(host_folders()):
        with suppress(OSError), file.open("rb") as lines:
            rows = _rows(islice(lines, _FIRST_ROWS)).values()
            places = (place for row in rows for place in (row, row.get("payload")))
            folder = next((p["cwd"] for p in places if isinstance(p, dict) and p.get("cwd")), None)
            if isinstance(folder, str):
                if Path(os.path.realpath(folder)).is_relative_to(project):
                    yield file
            elif _letters(file.parent.name) == _letters(project):
                yield file


def read(file: Path) -> Recording:
    """The conversation in a file. Raises OSError."""
    return parse(decode(file.read_bytes()) or "", file)


def parse(text: str, file: Path | None = None) -> Recording:
    """A host's transcript; or messages in a JSON list, in an object, or one to a line."""
    lines = text.split("\n")
    rows = _rows(lines)
    for host in _HOSTS:
        if any(map(host.recognises, islice(rows.values(), _FIRST_ROWS))):
            recording: Recording = (
                _with_parent(rows, file) if host is saved_codex else host.read(rows)
            )
            # A host that is running or was killed leaves half a line at the end.
            unread = (n for n, line in enumerate(lines[:-1], 1) if line.strip() and n not in rows)
            recording.malformed = sorted([*recording.malformed, *unread])
            return recording
    try:
        saved, end = json.JSONDecoder().raw_decode(text := text.strip())
        if end < len(text):
            saved = [json.loads(line) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError) as error:
        raise BadInput(f"not JSON: {error}") from None
    return from_messages(saved if isinstance(saved, dict) else {"messages": saved})


def _with_parent(rows: Rows, file: Path | None, forks: int = 0) -> Recording:
    """A transcript of Codex, with the history that it was forked from if that is still saved."""
    if not (file and (parent := saved_codex.parent_of(rows))) or forks > _MOST_FORKS:
        return saved_codex.read(rows)
    id, end = parent
    sessions = next((folder for folder in file.parents if folder.name == "sessions"), file.parent)
    for found in sessions.rglob(f"*{glob.escape(Path(id).name)}.jsonl"):
        theirs = _rows(found.read_bytes().split(b"\n"))
        before = {n: row for n, row in theirs.items() if row.get("ordinal") in range(end)}
        return saved_codex.read(rows, _with_parent(before, found, forks + 1))
    return saved_codex.read(rows)


def from_messages(saved: Message) -> Recording:
    """The `messages` or `input` of a saved request, with what else it has of these.

    They are `model`, `system`, `tools`, and the `times` of the messages.
    """
    history, times = saved.get("messages", saved.get("input")), saved.get("times")
    if not isinstance(history, list):
        raise BadInput('expected a transcript, a list of messages, or an object with "messages"')
    recording = Recording()
    recording.models[str(saved.get("model") or "")] += 1
    if prompt := [saved[key] for key in ("system", "instructions", "tools") if key in saved]:
        recording.prompt = len(json.dumps(prompt))
    for index, message in enumerate(history):
        if not isinstance(message, dict):
            raise BadInput(f"message {index} must be an object, not {type(message).__name__}")
        time = times[index] if isinstance(times, list) and index < len(times) else None
        recording.add(message, time if isinstance(time, int | float) else None)
    return recording


def _rows(lines: Iterable[str | bytes]) -> Rows:
    """The lines that are JSON objects."""
    rows = {}
    for number, line in enumerate(lines, 1):
        with suppress(ValueError, RecursionError):
            if isinstance(row := json.loads(line), dict):
                rows[number] = row
    return rows


def _letters(path: str) -> str:
    """What a path shares with the name that a host gives its folder."""
    return re.sub(r"[^A-Za-z\d]", "", path)
