"""The input items of OpenAI's Responses. A step is a run of the model's entries, then outputs."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from ctxkeep.common.text.size import size
from ctxkeep.conversation.edits import AddedNote
from ctxkeep.conversation.formats import Draft, Message, Reading, Slot, blocks
from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.tool_rules import result_failed

NAME, TEXT = "an OpenAI Responses item", "input_text"
_ONE_WORD_TYPES = "reasoning", "compaction", "program"
_STATUS_LINES = 4  # a host's header says within these how a command ended


class _MessageItem(msgspec.Struct):
    """The fields that we read. All others pass through."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[blocks.TypedBlock]


class _Other(msgspec.Struct):
    type: str
    call_id: str | None = None
    name: str | None = None


def check(message: Message) -> None:
    """Raise ValueError unless the entry has this format."""
    if _type(message) == "message":
        shape = msgspec.convert(message, _MessageItem)
        if message.get("tool_calls"):
            raise ValueError("it has `tool_calls`")
        for block in shape.content if isinstance(shape.content, list) else ():
            if "tool" in block.type or block.type in ("text", "image", "image_url"):
                raise ValueError(f"it has a block of type {block.type!r}")
    elif "_" not in (kind := msgspec.convert(message, _Other).type) and kind not in _ONE_WORD_TYPES:
        raise ValueError(f"its type {kind!r} is unknown")


def read(history: Sequence[Message], changed: int) -> Reading:
    """The items from the start of the step that holds `changed`, or that it could continue."""
    start = changed
    while 0 < start < len(history) and _is_output(history[start]):
        start -= 1
    while start > 0 and _is_models(history[start - 1]):
        start -= 1
    reading, index = Reading(start, [], {}), start
    while index < len(history):
        entry, end = history[index], max(index + 1, _end_of_models(history, index))
        if _is_models(entry):
            signed = any(map(_is_signed, history[index:end]))
            reading.items.extend(blocks.as_step([*_step(history, index, end)], signed))
        elif _type(entry) == "message" and entry["role"] == "user":
            reading.items.extend(blocks.user_items(entry["content"], index))
        elif _type(entry) == "message":
            reading.overheads[index] = size(blocks.text_of(entry["content"]))
        elif not _is_output(entry):
            reading.overheads[index] = blocks.json_size(entry)
        index = end
    return reading


def content(message: Message, item: Item) -> Slot:
    """Where this entry keeps the text and the media of its item."""
    return Slot(message, "output" if item.kind == "tool" else "content")


def set_arguments(draft: Draft, item: Item, arguments: str) -> None:
    """Give a call other arguments."""
    draft[item.step + blocks.place_of(item)]["arguments"] = arguments


def set_thinking(draft: Draft, item: Item, text: str) -> None:
    """Do nothing: reasoning is read as fixed."""


def unsign(draft: Draft, step: int) -> None:
    """Leave out a step's reasoning, and the ids by which the provider would look for it."""
    index = step
    while index < len(draft) and _is_models(entry := draft.original(index)):
        if _type(entry) == "reasoning":
            draft.remove(index)
        elif _type(entry) in ("message", "function_call", "custom_tool_call") and "id" in entry:
            del draft[index]["id"]
        index += 1


def add_after_results(draft: Draft, note: AddedNote, added: list[Message]) -> None:
    """Put a note's blocks into the anchor's output, or if that takes none, after the outputs."""
    last = note.anchor.message
    if _type(draft.original(last)) in ("function_call_output", "custom_tool_call_output"):
        draft[last]["output"] = blocks.as_blocks(draft[last].get("output"), TEXT) + added
        return
    while last + 1 < len(draft) and _is_output(draft.original(last + 1)):
        last += 1
    draft.add_after(last, {"role": "user", "content": added})


def _type(entry: Message) -> str:
    return str(entry.get("type") or "message")


def _is_models(entry: Message) -> bool:
    kind = _type(entry)
    if kind == "message":
        return bool(entry["role"] == "assistant")
    return kind == "reasoning" or kind.endswith("_call")


def _is_output(entry: Message) -> bool:
    return _type(entry).endswith("_call_output")


def _is_signed(entry: Message) -> bool:
    """Whether this is reasoning that is encrypted, or that the provider keeps under its id."""
    hidden = entry.get("encrypted_content") or not entry.get("content")
    return _type(entry) == "reasoning" and bool(hidden)


def _end_of_models(history: Sequence[Message], index: int) -> int:
    while index < len(history) and _is_models(history[index]):
        index += 1
    return index


def _step(history: Sequence[Message], step: int, end: int) -> Iterator[Item]:
    outputs: dict[str | None, list[int]] = {}
    for after in range(end, len(history)):
        if not _is_output(history[after]):
            break
        outputs.setdefault(history[after].get("call_id"), []).append(after)
    for index in range(step, end):
        entry = history[index]
        if _type(entry) == "message":
            yield from blocks.reply_items(entry["content"], index, step)
        elif _type(entry) == "reasoning":
            said = blocks.blocks_of(entry.get("content"), "reasoning_text")
            said = said or blocks.blocks_of(entry.get("summary"), "summary_text")
            text = "\n".join(str(block.get("text", "")) for block in said)
            yield Item(kind="thinking", text=text, message=index, step=step, fixed=("thinking",))
        else:
            answers = outputs.get(entry.get("call_id"))
            yield _call(history, step, index, answers.pop(0) if answers else index)


def _call(history: Sequence[Message], step: int, index: int, answer: int) -> Item:
    call = history[index]
    output = history[answer].get("output") if answer != index else ""
    arguments = next(
        (call[k] for k in ("arguments", "input", "action", "operation") if k in call), ""
    )
    is_function = _type(call) == "function_call" and isinstance(arguments, str)
    fixed: tuple[Part, ...] = () if is_function else ("arguments",)
    text = blocks.text_of(output)
    if _type(call) == "shell_call" and output:  # streams and an outcome, which stay as they are
        text, fixed = blocks.to_json(output), (*fixed, "result")
    header = text[:400].split("\n")[:_STATUS_LINES]
    return Item(
        kind="tool",
        text=text,
        message=answer,
        step=step,
        key=blocks.call_key(index - step, call.get("call_id")),
        tool=call.get("name") or _type(call).removesuffix("_call"),
        arguments=arguments if isinstance(arguments, str) else blocks.to_json(arguments),
        failed=any(map(result_failed, [text, *header])),
        media=len(blocks.media_of(output)) + _is_screenshot(output),
        fixed=fixed,
    )


def _is_screenshot(output: object) -> bool:
    return isinstance(output, dict) and output.get("type") == "computer_screenshot"
