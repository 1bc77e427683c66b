"""Reads items out of OpenAI chat messages, and writes stubs into copies of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.size import size
from ctxkeep.conversation.edits import AddedNote, Replacement
from ctxkeep.conversation.formats import Message, Reading
from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.render import notes
from ctxkeep.conversation.tool_rules import reports_failure

THINKING_FIELDS = ("reasoning_content", "reasoning")
# Beside these the provider has signed the thinking, and refuses it changed.
SIGNED_FIELDS = ("reasoning_details", "thinking_blocks")


class _Function(msgspec.Struct):
    name: str
    arguments: Any = ""


class _Call(msgspec.Struct):
    id: str | None = None
    function: _Function | None = None


class _Block(msgspec.Struct):
    type: str = ""
    text: Any = None


class _Shape(msgspec.Struct):
    """The fields that we read. All others pass through."""

    role: str
    content: str | list[_Block] | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


def check(message: object, index: int) -> None:
    """Raise BadInput unless the message has this format."""
    if not isinstance(message, dict):
        kind = type(message).__name__
        raise BadInput(f"message {index} is a {kind}, not a dict; SDK objects have model_dump()")
    try:
        msgspec.convert(message, _Shape)
    except msgspec.ValidationError as error:
        raise BadInput(f"message {index} is not an OpenAI chat message: {error}") from None


def text_of(message: Message) -> str:
    """The message's text, with that of several blocks joined."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if _is_text(block))


def read(history: Sequence[Message], changed: int) -> Reading:
    """The items from `changed` on. A call and its result are one item, so it may start earlier."""
    for index in range(changed, len(history)):
        check(history[index], index)
    start = changed
    while 0 < start < len(history) and history[start]["role"] == "tool":
        start -= 1
    reading = Reading(start, [], {})
    for index in range(start, len(history)):
        role, text = history[index]["role"], text_of(history[index])
        if role == "assistant":
            reading.items.extend(_assistant(history, index))
        elif role == "user" and not notes.is_note(text):
            reading.items.append(Item(kind="user", text=text, message=index, step=index))
        elif role not in ("user", "tool"):
            reading.overheads[index] = size(text)
    return reading


def rewrite(request: list[Message], replacements: Iterable[Replacement]) -> None:
    """Put copies with the new text in place of the request's messages."""
    for item, part, text, _ in replacements:
        index = item.step if part == "arguments" else item.message
        message = request[index] = dict(request[index])
        if part == "thinking":
            message.update(dict.fromkeys(_thinking_fields(message), text))
        elif part == "arguments":
            message["tool_calls"] = [
                {**call, "function": {**call["function"], "arguments": text}}
                if _key(call, place) == item.key
                else call
                for place, call in enumerate(message["tool_calls"])
            ]
        else:
            message["content"] = _with_text(message["content"], text)


def add_note(request: list[Message], note: AddedNote) -> None:
    """Insert a note as a user message.

    It goes before an input, so that the user has the last word, and never between call and result.
    """
    place = note.anchor.message
    if note.anchor.kind != "user":
        place = note.anchor.step + 1
        while place < len(request) and request[place]["role"] == "tool":
            place += 1
    request.insert(place, {"role": "user", "content": note.text})


def _assistant(history: Sequence[Message], index: int) -> Iterator[Item]:
    message = history[index]
    if fields := _thinking_fields(message):
        signed: tuple[Part, ...] = ("thinking",) if any(map(message.get, SIGNED_FIELDS)) else ()
        yield Item(
            kind="thinking", text=message[fields[0]], message=index, step=index, fixed=signed
        )
    if (text := text_of(message)).strip():
        yield Item(kind="reply", text=text, message=index, step=index)
    results: dict[str | None, list[int]] = {}
    for after in range(index + 1, len(history)):
        if history[after]["role"] != "tool":
            break
        results.setdefault(history[after].get("tool_call_id"), []).append(after)
    for place, call in enumerate(message.get("tool_calls") or []):
        function = call.get("function") or {"name": str(call.get("type"))}
        arguments = function.get("arguments")
        answers = results.get(call.get("id"))
        where = answers.pop(0) if answers else index
        yield Item(
            kind="tool",
            text=text_of(history[where]) if where != index else "",
            message=where,
            step=index,
            key=_key(call, place),
            tool=function["name"],
            arguments=arguments if isinstance(arguments, str) else "",
            failed=where != index and _failed(history[where]),
        )


def _failed(result: Message) -> bool:
    """Whether the call failed. The format has no field for it, so hosts say so at either end."""
    text = text_of(result)
    ends = text[:200].partition("\n")[0], text[-200:].rstrip().rpartition("\n")[2]
    return bool(result.get("is_error") or reports_failure(ends))


def _key(call: Message, place: int) -> str:
    """A call's name within its message. Some servers give parallel calls the same id, or none."""
    return f"{place}:{call.get('id')}"


def _thinking_fields(message: Message) -> list[str]:
    return [
        name for name in THINKING_FIELDS if isinstance(message.get(name), str) and message[name]
    ]


def _is_text(block: Message) -> bool:
    return block.get("type") == "text" and isinstance(block.get("text"), str)


def _with_text(content: str | list[Message], text: str) -> str | list[Message]:
    """The content with this text in its first text block. Images and other blocks stay."""
    if isinstance(content, str):
        return text
    first = next(filter(_is_text, content))
    return [
        {**block, "text": text} if block is first else block
        for block in content
        if block is first or not _is_text(block)
    ]
