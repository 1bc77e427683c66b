"""Reads a transcript of Claude Code, as Anthropic messages."""

from ctxkeep.common.commands.description import strings_in
from ctxkeep.common.text.size import BYTES_PER_TOKEN, size
from ctxkeep.conversation.formats import Message, blocks
from ctxkeep.replay.recording import Mark, Recording, Rows, Usage, counts, time_of

_USAGE = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"


def recognises(row: Message) -> bool:
    """Whether this row is one that only Claude Code writes."""
    if row.get("type") in ("user", "assistant"):
        return "message" in row
    return "sessionId" in row or "leafUuid" in row


def read(rows: Rows) -> Recording:
    """The conversation. A reply takes a row for each block, with results in between."""
    recording = Recording("claude")
    marks: dict[str, Mark] = {}  # after each row
    replies: dict[object, Message] = {}
    responses = [row for row in rows.values() if row.get("type") == "assistant"]
    is_subagent = all(row.get("isSidechain") for row in responses)
    for line, row in rows.items():
        if row.get("isSidechain") and not is_subagent:
            continue
        with recording.reading(line):
            if row.get("subtype") == "compact_boundary":
                recording.restart([])
                replies.clear()
            elif row.get("type") == "user":
                content = row["message"]["content"]
                if not blocks.blocks_of(content, "tool_result") and not row.get("isMeta"):
                    _rewind_to_parent(recording, marks.get(row.get("parentUuid", "")))
                recording.add({"role": "user", "content": content}, time_of(row))
            elif row.get("type") == "assistant" and row["message"].get("model") != "<synthetic>":
                _take_reply(recording, row, row["message"].get("id", line), replies)
            elif row.get("type") == "attachment":
                recording.add_hidden(_sent_size(row))
            if "uuid" in row:
                marks[row["uuid"]] = recording.mark()
    return recording


def _sent_size(row: Message) -> int:
    """The bytes that the model gets of an attachment. Older versions save only its data."""
    if "rendered" in row:
        return sum(size(blocks.text_of(part["content"])) for part in row["rendered"])
    attachment = row.get("attachment") or {}
    return sum(map(size, strings_in(attachment.get("content") or attachment.get("snippet"))))


def _rewind_to_parent(recording: Recording, parent: Mark | None) -> None:
    """Rewind if a reply came after an input's parent. Parallel results alone also fork the rows."""
    if parent and any(m["role"] == "assistant" for m in parent.messages[parent.length :]):
        recording.rewind(parent)


def _take_reply(
    recording: Recording, row: Message, id: object, replies: dict[object, Message]
) -> None:
    message = row["message"]
    content, usage = blocks.as_blocks(message["content"], "text"), message.get("usage") or {}
    used = Usage(time_of(row), *counts(usage, *_USAGE))
    if id not in replies:
        replies[id] = {"role": "assistant", "content": []}
        recording.add(replies[id], time_of(row))
    replies[id]["content"] += content
    if row.get("copyOf") or row.get("madeBy") == "other":  # a compaction has kept it
        recording.inherit()
        return
    recording.models[message.get("model") or ""] += 1
    if usage:
        earlier = recording.usages.get(id)
        # Older versions save the count of output as it stood when the response began.
        written = sum(map(size, strings_in([*map(_written, replies[id]["content"])])))
        used = used._replace(output=max(used.output, written // BYTES_PER_TOKEN))
        recording.usages[id] = used._replace(time=earlier.time) if earlier else used
        if (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"):
            recording.hour_long_cache = True


def _written(block: Message) -> object:
    """The part of a block that the model wrote."""
    return block.get("text") or block.get("thinking") or block.get("input")
