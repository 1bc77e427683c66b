"""OpenAI's chat messages, with the reasoning fields that compatible providers add."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from ctxkeep.common.text.size import size
from ctxkeep.conversation.edits import AddedNote
from ctxkeep.conversation.formats import Draft, Message, Reading, Slot, blocks
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.signatures import SIGNATURE_KEY, is_signed
from ctxkeep.conversation.tool_rules import result_failed

NAME, TEXT = "an OpenAI chat message", "text"
THINKING_FIELDS = "reasoning_content", "reasoning"
# Gateways put signed reasoning in these, or in a field whose name says so. Gemini's is on a call.
SIGNED_FIELDS = "reasoning_details", "thinking_blocks", "reasoning_items"
_ITEM_ID_FIELDS = "item_id", "__openai_function_call_ids__"  # OpenAI takes these only with it
EXTRA_FIELDS = (
    "extra_content",
    "google",
    "provider_specific_fields",
    "function",
    "extras",
    "additional_kwargs",
)
# A framework may list each call among the content too.
CALL_BLOCKS = "tool_use", "tool_call", "function_call"
_READ_BLOCKS = *blocks.THINKING_TYPES, "reasoning", *CALL_BLOCKS
_FOREIGN_BLOCKS = "input_text", "output_text", "input_image", "input_file", "image", "document"


class _Function(msgspec.Struct):
    name: str


class _ToolCall(msgspec.Struct):
    id: str | None = None
    function: _Function | None = None
    custom: _Function | None = None


class _ChatMessage(msgspec.Struct):
    """The fields that we read. All others pass through."""

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[blocks.TypedBlock] | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None


def check(message: Message) -> None:
    """Raise ValueError unless the message has this format."""
    shape = msgspec.convert(message, _ChatMessage)
    if shape.role == "user" and shape.content is None:
        raise ValueError("a user's message needs `content`")
    for block in shape.content if isinstance(shape.content, list) else ():
        if "tool" in block.type or block.type in _FOREIGN_BLOCKS:
            raise ValueError(f"it has a block of type {block.type!r}")


def read(history: Sequence[Message], changed: int) -> Reading:
    """The items from `changed` on. A call and its result are one item, so it may start earlier."""
    start = changed
    while 0 < start < len(history) and history[start]["role"] == "tool":
        start -= 1
    reading = Reading(start, [], {})
    paired: set[int] = set()
    for index in range(start, len(history)):
        message, role = history[index], history[index]["role"]
        unread = blocks.unread_size(message.get("content"), *_READ_BLOCKS)
        if role == "assistant":
            items, signed = [*_step(history, index)], is_signed(message)
            if signed and not items:  # the message holds nothing else
                items = [Item(kind="thinking", text="", message=index, step=index)]
            reading.items.extend(blocks.as_step(items, signed))
            paired = {item.message for item in items}
        elif role == "user":
            reading.items.extend(blocks.user_items(message["content"], index))
        elif role != "tool":
            unread += size(blocks.text_of(message.get("content")))
        elif index not in paired:
            reading.items.append(_late(history, index))
        reading.overheads[index] = unread
    return reading


def content(message: Message, item: Item) -> Slot:
    """Where this message keeps the text and the media of its item."""
    return Slot(message, "content")


def set_arguments(draft: Draft, item: Item, arguments: str) -> None:
    """Give a call other arguments."""
    function = draft[item.step]["tool_calls"][blocks.place_of(item)]["function"]
    is_parsed = isinstance(function["arguments"], dict)
    function["arguments"] = json.loads(arguments) if is_parsed else arguments


def set_thinking(draft: Draft, item: Item, text: str) -> None:
    """Put other text in place of thinking that is not signed."""
    message = draft[item.message]
    message.update(dict.fromkeys(_thinking_fields(message), text))


def unsign(draft: Draft, step: int) -> None:
    """Leave out a step's signed reasoning."""
    message = draft[step]
    for holder in list(_signature_holders(message)):
        for field in [name for name in holder if _goes_with_reasoning(name, holder[name])]:
            del holder[field]
    for block in blocks.blocks_of(message.get("content"), "text", "function_call"):
        block.pop("id", None)  # by which OpenAI would look for the reasoning
    if isinstance(message.get("content"), list):
        rest = blocks.without_thinking(message["content"])
        message["content"] = [block for block in rest if not is_signed(block)] or None
    if not message.get("content") and not message.get("tool_calls"):
        message["content"] = blocks.NO_REASONING


def add_after_results(draft: Draft, note: AddedNote, added: list[Message]) -> None:
    """Put a note's blocks after a step's results.

    Most providers take images only from the user, so a result gets them only if results had them.
    """
    last = note.anchor.step
    while last + 1 < len(draft) and draft.original(last + 1)["role"] == "tool":
        last += 1
    in_result = not note.opens_turn and all(item.kind == "tool" for item in note.media)
    if in_result and draft.original(last)["role"] == "tool":
        draft[last]["content"] = blocks.as_blocks(draft[last].get("content"), TEXT) + added
    elif last + 1 < len(draft) and draft.original(last + 1)["role"] == "user":
        draft[last + 1]["content"] = added + blocks.as_blocks(draft[last + 1]["content"], TEXT)
    else:
        draft.add_after(last, {"role": "user", "content": added})


def _step(history: Sequence[Message], index: int) -> Iterator[Item]:
    message = history[index]
    if fields := _thinking_fields(message):
        yield Item(kind="thinking", text=message[fields[0]], message=index, step=index)
    else:
        yield from blocks.thinking_items(message.get("content"), index)
    yield from blocks.reply_items(message.get("content"), index, index)
    results: dict[str | None, list[int]] = {}
    for after in range(index + 1, len(history)):
        if history[after]["role"] != "tool":
            break
        results.setdefault(history[after].get("tool_call_id"), []).append(after)
    for place, call in enumerate(message.get("tool_calls") or []):
        answers = results.get(call.get("id"))
        yield _tool_item(history, call, place, index, answers.pop(0) if answers else None)


def _late(history: Sequence[Message], index: int) -> Item:
    unknown = {"id": history[index].get("tool_call_id"), "function": {"name": ""}}
    calls = (call for m in blocks.earlier(history, index) for call in m.get("tool_calls") or ())
    call = next((call for call in calls if call.get("id") == unknown["id"]), unknown)
    return blocks.as_late(_tool_item(history, call, 0, index, index))


def _tool_item(
    history: Sequence[Message], call: Message, place: int, step: int, answer: int | None
) -> Item:
    made = call.get("function") or call.get("custom") or {"name": str(call.get("type"))}
    arguments = made.get("arguments", made.get("input", ""))
    result = {} if answer is None else history[answer]
    text = blocks.text_of(result.get("content"))
    return Item(
        kind="tool",
        text=text,
        message=step if answer is None else answer,
        step=step,
        key=blocks.call_key(place, call.get("id")),
        tool=made["name"],
        arguments=arguments if isinstance(arguments, str) else blocks.to_json(arguments),
        failed=bool(result.get("is_error")) or result_failed(text),
        media=len(blocks.media_of(result.get("content"))),
        # A custom tool takes any string, so no stub is sure to be refused.
        fixed=() if isinstance(made.get("arguments"), str | dict) else ("arguments",),
    )


def _thinking_fields(message: Message) -> list[str]:
    return [
        name for name in THINKING_FIELDS if isinstance(message.get(name), str) and message[name]
    ]


def _goes_with_reasoning(name: str, value: object) -> bool:
    if name == "reasoning":  # text, or a whole record
        return is_signed({name: value})
    return name in (*SIGNED_FIELDS, *_ITEM_ID_FIELDS) or bool(SIGNATURE_KEY.search(name))


def _signature_holders(value: Any) -> Iterator[Message]:
    """The message, its calls and its blocks, and the fields for extras in each."""
    if isinstance(value, dict):
        yield value
        parts = [
            each
            for name in ("tool_calls", "content")
            if isinstance(value.get(name), list)
            for each in value[name]
        ]
        for inner in (*map(value.get, EXTRA_FIELDS), *parts):
            yield from _signature_holders(inner)
