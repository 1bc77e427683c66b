"""Reads a transcript of Claude Code, as Anthropic messages."""

from ctxkeep.conversation.formats import Message, blocks
from ctxkeep.replay.recording import Mark, Recording, Usage, counts, time_of

_USAGE = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"


def recognises(row: Message) -> bool:
    """Whether this row is one that only Claude Code writes."""
    if row.get("type") in ("user", "assistant"):
        return "message" in row
    return "sessionId" in row or "leafUuid" in row


def read(rows: list[Message]) -> Recording:
    """The conversation. A reply takes a row for each block, with results in between."""
    recording = Recording()
    marks: dict[str, Mark] = {}  # after each row
    replies: dict[object, Message] = {}
    is_subagent = all(row.get("isSidechain") for row in rows if row.get("type") == "assistant")
    for number, row in enumerate(rows):
        if row.get("isSidechain") and not is_subagent:
            continue
        if row.get("subtype") == "compact_boundary":
            recording.restart([])
            replies.clear()
        elif row.get("type") == "user":
            content = row["message"]["content"]
            if not blocks.blocks_of(content, "tool_result") and not row.get("isMeta"):
                _rewind_to_parent(recording, marks.get(row.get("parentUuid", "")))
            recording.add({"role": "user", "content": content}, time_of(row))
        elif row.get("type") == "assistant" and row["message"].get("model") != "<synthetic>":
            _take_reply(recording, row, row["message"].get("id", number), replies)
        if "uuid" in row:
            marks[row["uuid"]] = recording.mark()
    return recording


def _rewind_to_parent(recording: Recording, parent: Mark | None) -> None:
    """Rewind if a reply came after an input's parent. Parallel results alone also fork the rows."""
    if parent and any(m["role"] == "assistant" for m in parent.messages[parent.length :]):
        recording.rewind(parent)


def _take_reply(
    recording: Recording, row: Message, id: object, replies: dict[object, Message]
) -> None:
    message = row["message"]
    if id not in replies:
        replies[id] = {"role": "assistant", "content": []}
        recording.add(replies[id], time_of(row))
        recording.models[message.get("model") or ""] += 1
    replies[id]["content"] += blocks.as_blocks(message["content"], "text")
    if usage := message.get("usage"):
        earlier = recording.usages.get(id)
        recording.usages[id] = Usage(
            earlier.time if earlier else time_of(row), *counts(usage, *_USAGE)
        )
        if (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"):
            recording.hour_long_cache = True
