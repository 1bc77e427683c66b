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
from ctxkeep.conversation.signatures import is_signed
from ctxkeep.conversation.tool_rules import result_failed

NAME, TEXT = "an Anthropic message", "text"
_FOREIGN_BLOCKS = "input_text", "output_text", "input_image", "input_file", "image_url"
_READ_BLOCKS = "tool_use", "tool_result", *blocks.THINKING_TYPES


class _Turn(msgspec.Struct):
    """The fields that we read. All others pass through."""

    role: Literal["system", "user", "assistant"]
    content: str | list[blocks.TypedBlock] | None = None


class _Use(msgspec.Struct):
    id: str
    name: str


class _ToolResult(msgspec.Struct):
    tool_use_id: str
    content: str | list[blocks.TypedBlock] | None = None


def check(message: Message) -> None:
    """Raise ValueError unless the message has this format."""
    shape = msgspec.convert(message, _Turn)
    if shape.content is None and shape.role != "system":  # that may only change a setting
        raise ValueError("it has no `content`")
    if message.get("tool_calls"):
        raise ValueError("it has `tool_calls`")
    for block in shape.content if isinstance(shape.content, list) else ():
        if block.type in _FOREIGN_BLOCKS or not re.fullmatch(r"[a-z\d_]+", block.type):
            raise ValueError(f"it has a block of type {block.type!r}")
    msgspec.convert(blocks.blocks_of(message.get("content"), "tool_use"), list[_Use])
    msgspec.convert(_results(message), list[_ToolResult])


def read(history: Sequence[Message], changed: int) -> Reading:
    """The items from `changed` on. A call and its result are one item, so it may start earlier."""
    start = changed
    while 0 < start < len(history) and _results(history[start]):
        start -= 1
    reading = Reading(start, [], {})
    paired: set[tuple[int, int]] = set()
    for index in range(start, len(history)):
        role, body = history[index]["role"], history[index].get("content")
        results, items = _results(history[index]), list[Item]()
        if role == "assistant":
            items = blocks.as_step([*_step(history, index)], is_signed(body))
            paired = {(item.message, item.block) for item in items if item.kind == "tool"}
        elif role == "user":
            items = [
                _late(history, index, n) for n in range(len(results)) if (index, n) not in paired
            ]
            if not results or blocks.text_of(body) or blocks.media_of(body):
                items += blocks.user_items(body, index)
        is_first = _compacts(history[index]) or (
            role == "user" and index and _only_compacts(history[index - 1])
        )
        reading.items.extend(blocks.after_compaction(items) if is_first else items)
        unread = sum(blocks.unread_size(result.get("content")) for result in results)
        unread += size(blocks.text_of(body)) if role == "system" else 0
        reading.overheads[index] = unread + blocks.unread_size(body, *_READ_BLOCKS)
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
    """Put a note's blocks into the anchor's result. Text beside results starts a new turn."""
    last = note.anchor.message
    if not _results(draft.original(last)):
        return
    if note.opens_turn:
        while last + 1 < len(draft) and _results(draft.original(last + 1)):
            last += 1
        draft[last]["content"] += added
    else:
        result = _results(draft[note.anchor.message])[note.anchor.block]
        result["content"] = blocks.as_blocks(result.get("content"), TEXT) + added


def _results(message: Message) -> list[Message]:
    return blocks.blocks_of(message.get("content"), "tool_result")


def _compacts(message: Message) -> bool:
    """Whether it has the server's summary. One with no content stands for a failed attempt."""
    summaries = blocks.blocks_of(message.get("content"), "compaction")
    return any(block.get("content") or block.get("encrypted_content") for block in summaries)


def _only_compacts(message: Message) -> bool:
    return _compacts(message) and len(message["content"]) == 1


def _late(history: Sequence[Message], index: int, block: int) -> Item:
    result = _results(history[index])[block]
    uses = (blocks.blocks_of(m.get("content"), "tool_use") for m in blocks.earlier(history, index))
    unknown = {"id": result["tool_use_id"], "name": ""}
    call = next((use for each in uses for use in each if use["id"] == unknown["id"]), unknown)
    return blocks.as_late(_tool_item(call, 0, index, (index, block, result)))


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
        yield _tool_item(call, place, index, answers.pop(0) if answers else (index, 0, {}))


def _tool_item(call: Message, place: int, step: int, answer: tuple[int, int, Message]) -> Item:
    where, block, result = answer
    text = blocks.text_of(result.get("content"))
    reported = result.get("is_error") or result.get("status") == "failed"
    return Item(
        kind="tool",
        text=text,
        message=where,
        block=block,
        step=step,
        key=blocks.call_key(place, call["id"]),
        tool=call["name"],
        arguments=blocks.to_json(call.get("input", {})),
        failed=bool(reported) or result_failed(text),
        media=len(blocks.media_of(result.get("content"))),
    )
