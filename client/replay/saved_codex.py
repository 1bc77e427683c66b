"""Reads a transcript of Codex, as OpenAI Responses items."""

from ctxkeep.conversation.formats import Message
from ctxkeep.replay.recording import Recording, Rows, Usage, counts, time_of

_USAGE = "input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"


def recognises(row: Message) -> bool:
    """Whether this row is one that only Codex writes."""
    return row.get("type") in ("session_meta", "response_item") and "payload" in row


def parent_of(rows: Rows) -> tuple[str, int] | None:
    """Of a fork, which does not copy its history: the thread that has it, and up to which row."""
    match next(iter(rows.values()), None):
        case {
            "payload": {"history_base": {"thread_id": str(id), "end_ordinal_exclusive": int(end)}}
        }:
            return id, end
    return None


def read(rows: Rows, inherited: Recording | None = None) -> Recording:
    """The conversation. Usage is in records of its own, and in older releases only in events."""
    recording = Recording("codex")
    if inherited:
        recording.restart(inherited.messages)
    has_records = any(row.get("type") == "token_usage_record" for row in rows.values())
    for line, row in rows.items():
        with recording.reading(line):
            kind, payload = row.get("type"), row.get("payload") or {}
            is_count = payload.get("type") == "token_count"
            if kind == "response_item":
                recording.add(payload, time_of(row))
            elif kind == "compacted":
                summary = {"role": "user", "content": payload.get("message") or ""}
                recording.restart(payload.get("replacement_history") or [summary])
            elif kind == "turn_context":
                recording.models[payload.get("model") or ""] += 1
            elif kind == "token_usage_record":
                recording.usages[line] = _usage(row, payload["usage"])
            elif is_count and payload.get("info") and not has_records:
                running_total = str(payload["info"].get("total_token_usage", line))
                usage = _usage(row, payload["info"]["last_token_usage"])
                recording.usages.setdefault(running_total, usage)
    return recording


def _usage(row: Message, usage: Message) -> Usage:
    """OpenAI's count of input includes what was cached."""
    total, cached, written, output = counts(usage, *_USAGE)
    return Usage(time_of(row), max(0, total - cached - written), cached, written, output)
