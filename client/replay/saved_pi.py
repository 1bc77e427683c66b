"""Reads a transcript of pi, as Anthropic messages."""

from itertools import dropwhile

from ctxkeep.conversation.formats import Message, blocks
from ctxkeep.replay.recording import Mark, Recording, Rows, Usage, counts, time_of


def recognises(row: Message) -> bool:
    """Whether this row is one that only pi writes."""
    return row.get("type") == "session" or (row.get("type") == "message" and "message" in row)


def read(rows: Rows) -> Recording:
    """The conversation. Its rows are a tree, and each names its parent."""
    recording = Recording("pi")
    marks: dict[object, Mark] = {}  # after each row
    starts: dict[object, Mark] = {}  # and before it
    for line, row in rows.items():
        with recording.reading(line):
            if row.get("parentId"):
                recording.rewind(marks.get(row["parentId"]))
            starts[row.get("id")] = recording.mark()
            if row.get("type") == "compaction":
                kept = _from(starts.get(row.get("firstKeptEntryId")), recording.messages)
                recording.restart([{"role": "user", "content": row.get("summary") or ""}, *kept])
            elif row.get("kind") == "cache_warm":
                _take_usage(recording, line, row, row["usage"])
                recording.refreshes += filter(None, [time_of(row)])
            elif row.get("type") == "message":
                message = row["message"]
                recording.add(_converted(message), time_of(row))
                if message["role"] == "assistant":
                    recording.models[message.get("model") or ""] += 1
                    _take_usage(recording, line, row, message.get("usage") or {})
            marks[row.get("id")] = recording.mark()
    return recording


def _take_usage(recording: Recording, line: int, row: Message, usage: Message) -> None:
    used = counts(usage, "input", "cacheRead", "cacheWrite", "output")
    recording.usages[line] = Usage(time_of(row), *used)
    recording.hour_long_cache |= bool(usage.get("cacheWrite1h"))


def _from(start: Mark | None, messages: list[Message]) -> list[Message]:
    """The messages from the one that came after this mark, which may be another stretch's."""
    first = start.messages[start.length : start.length + 1] if start else []
    return list(dropwhile(lambda message: not first or message is not first[0], messages))


def _converted(message: Message) -> Message:
    content = message.get("content") or message.get("output") or message.get("summary") or ""
    if message["role"] == "assistant":
        parts = blocks.as_blocks(content, "text")
        return {"role": "assistant", "content": [b for part in parts for b in _blocks(part)]}
    if message["role"] == "toolResult":
        result = {"type": "tool_result", "tool_use_id": message["toolCallId"], "content": content}
        return {"role": "user", "content": [result | {"is_error": message.get("isError")}]}
    return {"role": "system" if message["role"] == "system" else "user", "content": content}


def _blocks(part: Message) -> list[Message]:
    if part["type"] == "thinking":
        # For chat completions, pi keeps here the name of the field that held the thinking.
        signature = part.get("thinkingSignature") or ""
        return [part | {"signature": "" if signature.startswith("reasoning") else signature}]
    if part["type"] != "toolCall":
        return [part]
    call = {"type": "tool_use", "id": part["id"], "name": part["name"], "input": part["arguments"]}
    signature = part.get("thoughtSignature")
    return [{"type": "thinking", "signature": signature}, call] if signature else [call]
