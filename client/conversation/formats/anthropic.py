"""Anthropic's Messages. A call is a block, and its result a block of the next user message."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from ctxkeep.common.text.size import size
from ctxkeep.conversation.edits import AddedNote
from ctxkeep.conversation.formats import Draft, Message, Reading, Slot, blocks
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.tool_rules import result_failed

NAME, TEXT = "an Anthropic message", "text"
_FOREIGN_BLOCKS = "input_text", "output_text", "input_image", "input_file", "image_url"
_READ_BLOCKS = "text", "tool_use", *blocks.THINKING_TYPES


class _Turn(msgspec.Struct):
    """The fields that we read. All others pass through."""

    role: Literal["system", "user", "assistant"]
    content: str | list[blocks.TypedBlock]


class _Use(msgspec.Struct):
    id: str
    name: str


class _ToolResult(msgspec.Struct):
    tool_use_id: str
    content: str | list[blocks.TypedBlock] | None = None


def check(message: Message) -> None:
    """Raise ValueError unless the message has this format."""
    shape = msgspec.convert(message, _Turn)
    if message.get("tool_calls"):
        raise ValueError("it has `tool_calls`")
    for block in shape.content if isinstance(shape.content, list) else ():
        if block.type in _FOREIGN_BLOCKS or not re.fullmatch(r"[a-z\d_]+", block.type):
            raise ValueError(f"it has a block of type {block.type!r}")
    msgspec.convert(blocks.blocks_of(message["content"], "tool_use"), list[_Use])
    msgspec.convert(_results(message), list[_ToolResult])


def read(history: Sequence[Message], changed: int) -> Reading:
    """The items from `changed` on. A call and its result are one item, so it may start earlier."""
    start = changed
    while 0 < start < len(history) and _results(history[start]):
        start -= 1
    reading = Reading(start, [], {})
    for index in range(start, len(history)):
        role, body = history[index]["role"], history[index]["content"]
        if role == "assistant":
            signed = blocks.has_signed_thinking(body)
            reading.items.extend(blocks.as_step([*_step(history, index)], signed))
            unread = [b for b in blocks.as_blocks(body, TEXT) if b["type"] not in _READ_BLOCKS]
            reading.overheads[index] = sum(map(blocks.json_size, unread))
        elif role == "system":
            reading.overheads[index] = size(blocks.text_of(body))
        elif not _results(history[index]) or blocks.text_of(body) or blocks.media_of(body):
            reading.items.extend(blocks.user_items(body, index))
    return reading


def content(message: Message, item: Item) -> Slot:
    """Where this message keeps the text and the media of its item."""
    return Slot(_results(message)[item.block] if item.kind == "tool" else message, "content")


def set_arguments(draft: Draft, item: Item, arguments: str) -> None:
    """Give a call other arguments."""
    calls = blocks.blocks_of(draft[item.step]["content"], "tool_use")
    calls[blocks.place_of(item)]["input"] = json.loads(arguments)


def set_thinking(draft: Draft, item: Item, text: str) -> None:
    """Do nothing: thinking blocks are read as fixed."""


def unsign(draft: Draft, step: int) -> None:
    """Leave out a step's thinking blocks."""
    rest = blocks.without_thinking(draft[step]["content"])
    draft[step]["content"] = rest or [{"type": TEXT, "text": blocks.NO_REASONING}]


def add_after_results(draft: Draft, note: AddedNote, added: list[Message]) -> None:
    """Put a note's blocks into the anchor's result. Text beside results would count as an input."""
    if note.anchor.kind == "tool" and note.anchor.message != note.anchor.step:
        result = _results(draft[note.anchor.message])[note.anchor.block]
        result["content"] = blocks.as_blocks(result.get("content"), TEXT) + added


def _results(message: Message) -> list[Message]:
    return blocks.blocks_of(message["content"], "tool_result")


def _step(history: Sequence[Message], index: int) -> Iterator[Item]:
    body = history[index]["content"]
    yield from blocks.thinking_items(body, index)
    yield from blocks.reply_items(body, index, index)
    found: dict[str, list[tuple[int, int, Message]]] = {}
    for after in range(index + 1, len(history)):
        if not (results := _results(history[after])):
            break
        for block, result in enumerate(results):
            found.setdefault(result["tool_use_id"], []).append((after, block, result))
    for place, call in enumerate(blocks.blocks_of(body, "tool_use")):
        answers = found.get(call["id"])
        where, block, result = answers.pop(0) if answers else (index, 0, {})
        text = blocks.text_of(result.get("content"))
        reported = result.get("is_error") or result.get("status") == "failed"
        yield Item(
            kind="tool",
            text=text,
            message=where,
            block=block,
            step=index,
            key=blocks.call_key(place, call["id"]),
            tool=call["name"],
            arguments=blocks.to_json(call.get("input", {})),
            failed=bool(reported) or result_failed(text),
            media=len(blocks.media_of(result.get("content"))),
        )
