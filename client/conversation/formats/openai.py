"""Reads items out of OpenAI chat messages, and writes stubs into copies of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from ctxkeep.common.errors import BadInput
from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.render import notes

Message = dict[str, Any]

THINKING_FIELDS = ("reasoning_content", "reasoning")
# Beside these the provider has signed the thinking, and refuses it changed.
SIGNED_FIELDS = ("reasoning_details", "thinking_blocks")
# The format has no field for a failed call, so hosts say it in a line at either end of the result.
_EXIT_STATUS = re.compile(
    r'^\W*(?:(?:process|command) )?(?:exit(?:ed with)?[ _]code|returncode)[":=> ]+-?[1-9]',
    re.IGNORECASE,
)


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
    if not isinstance(message, dict):
        kind = type(message).__name__
        raise BadInput(f"message {index} is a {kind}, not a dict; SDK objects have model_dump()")
    try:
        msgspec.convert(message, _Shape)
    except msgspec.ValidationError as error:
        raise BadInput(f"message {index} is not an OpenAI chat message: {error}") from None


def common_start(first: list[Message], second: list[Message]) -> int:
    length = min(len(first), len(second))
    if first[:length] == second[:length]:
        return length
    return next(index for index in range(length) if first[index] != second[index])


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if _is_text(block))


def read(history: Sequence[Message], start: int) -> Iterator[Item]:
    """The items of the messages from `start`, which must not part a result from its call."""
    for index in range(start, len(history)):
        message = history[index]
        if message["role"] == "user" and not notes.is_note(text := text_of(message)):
            yield Item(kind="user", text=text, message=index, step=index)
        elif message["role"] == "assistant":
            yield from _assistant(history, index)


def rewrite(message: Message, texts: Mapping[tuple[Part, str], str]) -> Message:
    """A copy with other text for some parts. Calls go by their item's key, the rest by ""."""
    message = dict(message)
    if text := texts.get(("thinking", "")):
        message.update(dict.fromkeys(_thinking_fields(message), text))
    if text := texts.get(("reply", "")) or texts.get(("result", "")):
        message["content"] = _with_text(message["content"], text)
    if message.get("tool_calls"):
        message["tool_calls"] = [
            {**call, "function": {**call["function"], "arguments": text}}
            if (text := texts.get(("arguments", _key(call, place))))
            else call
            for place, call in enumerate(message["tool_calls"])
        ]
    return message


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
    text = text_of(result)
    ends = text[:200].partition("\n")[0], text[-200:].rstrip().rpartition("\n")[2]
    return bool(result.get("is_error") or any(map(_EXIT_STATUS.match, ends)))


def _key(call: Message, place: int) -> str:
    """Some servers give parallel calls the same id, or none."""
    return f"{place}:{call.get('id')}"


def _thinking_fields(message: Message) -> list[str]:
    return [
        name for name in THINKING_FIELDS if isinstance(message.get(name), str) and message[name]
    ]


def _is_text(block: Message) -> bool:
    return block.get("type") == "text" and isinstance(block.get("text"), str)


def _with_text(content: str | list[Message], text: str) -> str | list[Message]:
    """The first text block takes the text. Images and other blocks stay."""
    if isinstance(content, str):
        return text
    first = next(filter(_is_text, content))
    return [
        {**block, "text": text} if block is first else block
        for block in content
        if block is first or not _is_text(block)
    ]
