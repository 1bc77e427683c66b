"""Answers the host's compaction with the keeper's folds, or says why the host is to summarise."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctxkeep import host_homes
from ctxkeep.claude import references
from ctxkeep.claude.history import History, joined
from ctxkeep.claude.rows import Row
from ctxkeep.claude.versions import OLDEST_COMPACTING, is_older
from ctxkeep.conversation import Compaction
from ctxkeep.conversation.items import Part
from ctxkeep.plugin.abilities import edits_unread_files
from ctxkeep.plugin.channel import HostRequest, Json
from ctxkeep.plugin.sessions import Session, compacting

Stubs = dict[tuple[str, Part], str]  # by an item's key and its part
_HOOK = "PreCompact"


def at_input(session: Session, request: Json, host_request: HostRequest) -> Json:
    """Whether to start a compaction for the new prompt. If so, its items are stored already."""
    return {"folds": not _folds(session, request | {"atInput": True}, host_request).refusal}


def answer(session: Session, request: Json, host_request: HostRequest) -> Json:
    """The new rows, and the new text of results. Before a summary, all of the history is stored."""
    state = session.state
    refusal, edits, tokens = _folds(session, request, host_request)
    if refusal and request["atInput"]:
        return {"refusal": refusal}
    if refusal:
        session.state = state | {"dropped": [item.key for item in session.items]}
        stored = session.on_demand().store_absent(deadline=compacting(host_request))
        return {"refusal": refusal, "stored": stored, "results": references.originals(state)}
    old = {*((key, "arguments") for key in state["stubbedArguments"])}
    old |= {(key, part) for key in state["stubbed"] for part in ("result", "reply")}
    stubs = {(new.item.key, new.part): new.text for new in edits.replacements}
    stubs = {piece: text for piece, text in stubs.items() if piece not in old}
    history: History = state["history"]
    rows = list(_rows(history, stubs))
    if history.live[-1].results:
        rows += [{"role": "user", "text": note.text, "toolUses": []} for note in edits.notes]
    results = {key: text for (key, part), text in stubs.items() if part == "result"}
    return {"rows": rows, "results": results, "tokens": tokens}


def _folds(session: Session, request: Json, host_request: HostRequest) -> Compaction:
    state, until = session.state, compacting(host_request)
    if refusal := _refusal(request):
        return Compaction(refusal)
    if not request["atInput"]:
        return session.on_demand().compact(request["limit"], lasting=False, deadline=until)
    # Each compaction lists the earlier prompts once more in /rewind, and makes the host forget
    # which files were read. That is too much to ask of someone who rewinds, or of some models.
    if state["history"].was_rewound or not edits_unread_files(state["model"]):
        return Compaction("not allowed")
    return session.on_demand().fold_at_input(state["cachedAt"], deadline=until)


def _refusal(request: Json) -> str | None:
    if request.get("instructions"):
        return "instructions"
    if is_older(request["version"], OLDEST_COMPACTING):
        return "old host"
    if not request["hasRelease"]:
        return "not allowed"
    has_hooks = request["hooks"].get(_HOOK) or any(map(_has_hook, _folders(request["plugins"])))
    return "hooks" if has_hooks else None


def _rows(history: History, stubs: Stubs) -> Iterator[Json | int]:
    """The rows that stay, by their places, and those that are written anew.

    Prompts and results stay, since hidden rows hang on them. A response is written anew as a whole,
    or else the host loses its other calls' results. Thinking is an empty row, and goes.
    """
    responses: dict[str | None, list[Row]] = {}
    for row in history.live:
        if row.role == "assistant":
            responses.setdefault(history.origins.get(row.id), []).append(row)
    anew = {
        origin: _written_anew(origin, own, stubs)
        for origin, own in responses.items()
        if origin and _must_be_written(origin, own, stubs, history)
    }
    for place, row in enumerate(history.live):
        if row.role != "assistant":
            yield place
        elif (origin := history.origins.get(row.id)) not in anew:
            yield from [place] if row.text or row.calls else []
        elif row is responses[origin][0]:
            yield anew[origin]


def _must_be_written(origin: str, own: list[Row], stubs: Stubs, history: History) -> bool:
    """Without a transcript, nobody knows which calls are of one response. All are then written."""
    calls = [call.id for row in own for call in row.calls]
    is_folded = (origin, "reply") in stubs or any((call, "arguments") in stubs for call in calls)
    return bool(calls) and (is_folded or not history.has_transcript)


def _written_anew(origin: str, own: list[Row], stubs: Stubs) -> Json:
    uses = [
        {"tool_use_id": id, "tool": tool, "input": json.loads(stubs.get((id, "arguments"), given))}
        for row in own
        for id, tool, given in row.calls
    ]
    text = stubs.get((origin, "reply")) or joined(row.text for row in own)
    return {"role": "assistant", "text": text, "toolUses": uses}


def _folders(enabled: dict[str, object]) -> list[Path]:
    """Where the host has installed these plugins."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        listed = json.loads((host_homes.claude() / "plugins/installed_plugins.json").read_bytes())
        copies = (listed["plugins"].get(name, ()) for name, is_on in enabled.items() if is_on)
        return [Path(copy["installPath"]) for own in copies for copy in own]
    return []


def _has_hook(plugin: Path) -> bool:
    """Whether one of the files that can declare a plugin's hooks names this one."""
    files = [*plugin.glob("*.json"), *plugin.glob("*/*.json")]
    return any(f'"{_HOOK}"'.encode() in file.read_bytes() for file in files if file.is_file())
