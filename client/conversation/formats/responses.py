"""The input items of OpenAI's Responses. A step is a run of the model's entries, then outputs."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from ctxkeep.common.text.size import size
from ctxkeep.conversation.edits import AddedNote
from ctxkeep.conversation.formats import Draft, Message, Reading, Slot, blocks
from ctxkeep.conversation.items import MEDIA_BYTES, Item, Part
from ctxkeep.conversation.signatures import is_signed
from ctxkeep.conversation.tool_rules import result_failed

NAME, TEXT = "an OpenAI Responses item", "input_text"
_ONE_WORD_TYPES = "reasoning", "compaction", "program"
_RETURNED = "output", "outputs", "results", "error"
_WENT_WRONG = re.compile(r'"timeout"|"exit_code": -?[1-9]')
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
    else:
        kind = msgspec.convert(
            message | {"type": message.get("type") or _type(message)}, _Other
        ).type
        if "_" not in kind and kind not in _ONE_WORD_TYPES:
            raise ValueError(f"its type {kind!r} is unknown")


def read(history: Sequence[Message], changed: int) -> Reading:
    """The items from the start of the step that holds `changed`, or that it could continue."""
    start = changed
    while 0 < start < len(history) and _is_output(history[start]):
        start -= 1
    while start > 0 and _is_models(history[start - 1]):
        start -= 1
    reading, index, paired = Reading(start, [], {}), start, set[int]()
    while index < len(history):
        entry, end = history[index], max(index + 1, _end_of_models(history, index))
        items: list[Item] = []
        if _is_models(entry):
            items = blocks.as_step(
                [*_step(history, index, end)], any(map(_is_signed, history[index:end]))
            )
            paired = {item.message for item in items}
        elif _type(entry) == "message" and entry["role"] == "user":
            items += blocks.user_items(entry["content"], index)
        elif _is_output(entry) and index not in paired:
            items.append(_late(history, index))
        is_first = index and _type(history[index - 1]) == "compaction"
        reading.items.extend(blocks.after_compaction(items) if is_first else items)
        reading.overheads.update((n, _unread_size(history[n])) for n in range(index, end))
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
        elif _type(entry) in ("message", "function_call", "custom_tool_call"):
            if "id" in entry:
                del draft[index]["id"]
            if _is_signed(entry):
                del draft[index]["provider_data"]["thought_signature"]
        index += 1


def add_after_results(draft: Draft, note: AddedNote, added: list[Message]) -> None:
    """Put a note's blocks into the anchor's output, or if that takes none, after the outputs."""
    last = note.anchor.message
    takes_blocks = _type(draft.original(last)) in (
        "function_call_output",
        "custom_tool_call_output",
    )
    if takes_blocks and not note.opens_turn:
        draft[last]["output"] = blocks.as_blocks(draft[last].get("output"), TEXT) + added
        return
    while last + 1 < len(draft) and _is_output(draft.original(last + 1)):
        last += 1
    draft.add_after(last, {"role": "user", "content": added})


def _type(entry: Message) -> str:
    is_reference = "id" in entry and "role" not in entry
    return str(entry.get("type") or ("item_reference" if is_reference else "message"))


def _unread_size(entry: Message) -> int:
    """The bytes of an entry that no item has, such as what a server's own tool returned."""
    kind = _type(entry)
    if kind == "message":
        is_prompt = entry["role"] in ("system", "developer")
        return blocks.unread_size(entry["content"]) + is_prompt * size(
            blocks.text_of(entry["content"])
        )
    if _is_output(entry):
        return (
            0 if blocks.shell_runs(entry.get("output")) else blocks.unread_size(entry.get("output"))
        )
    if kind == "image_generation_call":
        return MEDIA_BYTES
    if kind.endswith("_call"):
        returned = [entry[name] for name in _RETURNED if entry.get(name)]
        return blocks.json_size(returned) if returned else 0
    return 0 if kind == "reasoning" else blocks.json_size(entry)


def _is_models(entry: Message) -> bool:
    kind = _type(entry)
    if kind == "message":
        return bool(entry["role"] == "assistant")
    return _is_signed(entry) or kind == "reasoning" or kind.endswith("_call")


def _is_output(entry: Message) -> bool:
    return _type(entry).endswith("_call_output")


def _is_signed(entry: Message) -> bool:
    if (entry.get("provider_data") or {}).get("thought_signature"):  # Gemini's, in OpenAI Agents
        return True
    return _type(entry) in ("reasoning", "item_reference") and is_signed(entry)


def _call_id(entry: Message) -> object:
    """A local shell's output has its call's id as its own."""
    return entry.get("call_id") or (entry.get("id") if _is_output(entry) else None)


def _end_of_models(history: Sequence[Message], index: int) -> int:
    while index < len(history) and _is_models(history[index]):
        index += 1
    return index


def _step(history: Sequence[Message], step: int, end: int) -> Iterator[Item]:
    outputs: dict[object, list[int]] = {}
    for after in range(end, len(history)):
        if not _is_output(history[after]):
            break
        outputs.setdefault(_call_id(history[after]), []).append(after)
    for index in range(step, end):
        entry = history[index]
        if _type(entry) == "message":
            yield from blocks.reply_items(entry["content"], index, step)
        elif _type(entry) == "reasoning":
            said = blocks.blocks_of(entry.get("content"), "reasoning_text")
            said = said or blocks.blocks_of(entry.get("summary"), "summary_text")
            text = "\n".join(str(block.get("text", "")) for block in said)
            yield Item(kind="thinking", text=text, message=index, step=step, fixed=("thinking",))
        elif (
            _type(entry) == "item_reference"
        ):  # the entries after it are references too, and need it
            fixed: tuple[Part, ...] = "thinking", "signature"
            yield Item(kind="thinking", text="", message=index, step=step, fixed=fixed)
        else:
            answers = outputs.get(entry.get("call_id"))
            answer = answers.pop(0) if answers else index
            output = history[answer].get("output") if answer != index else ""
            yield _tool_item(entry, output, step, index - step, answer)


def _late(history: Sequence[Message], index: int) -> Item:
    unknown = {"type": "_call", "call_id": _call_id(history[index])}
    calls = (entry for entry in blocks.earlier(history, index) if _type(entry).endswith("_call"))
    call = next((call for call in calls if call.get("call_id") == unknown["call_id"]), unknown)
    return blocks.as_late(_tool_item(call, history[index].get("output"), index, 0, index))


def _tool_item(call: Message, output: object, step: int, place: int, answer: int) -> Item:
    arguments = next(
        (call[k] for k in ("arguments", "input", "action", "operation") if k in call), ""
    )
    is_function = _type(call) == "function_call" and isinstance(arguments, str)
    fixed: tuple[Part, ...] = () if is_function else ("arguments",)
    runs = blocks.shell_runs(output)
    printed = (str(run[name]) for run in runs for name in blocks.STREAMS if run.get(name))
    text = "\n".join(printed) if runs else blocks.text_of(output)
    outcomes = [blocks.to_json(run.get("outcome")) for run in runs]
    header = text[:400].split("\n")[:_STATUS_LINES]
    return Item(
        kind="tool",
        text=text,
        message=answer,
        step=step,
        key=blocks.call_key(place, call.get("call_id")),
        tool=call.get("name") or _type(call).removesuffix("_call"),
        arguments=arguments if isinstance(arguments, str) else blocks.to_json(arguments),
        failed=any(map(result_failed, [text, *header]))
        or any(map(_WENT_WRONG.search, outcomes))
        or bool(call.get("error")),
        media=len(blocks.media_of(output)) + _is_screenshot(output),
        fixed=fixed,
    )


def _is_screenshot(output: object) -> bool:
    return isinstance(output, dict) and output.get("type") == "computer_screenshot"
