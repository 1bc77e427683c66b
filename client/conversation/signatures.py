"""Tells whether reasoning is signed, in the shapes of every format, gateway and host."""

import json
import re
from contextlib import suppress

SIGNATURE_KEY = re.compile(r"signature|encrypted|redacted|opaque", re.IGNORECASE)
REASONING_KEY = re.compile(r"reasoning|thinking", re.IGNORECASE)
_NOT_REASONING = "input", "arguments", "args", "citations", "annotations"
# Hosts also keep these where a signature would be: a field's name, a message's id, a placeholder.
_NO_SIGNATURE = re.compile(r"reasoning(?:_[a-z]+)?|msg_[\w-]*|skip_thought_signature_validator")
_DEEPEST = 12


def is_signed(value: object) -> bool:
    """Whether an assistant's message, or any part of one, has signed or encrypted reasoning."""
    return _holds_signature(value, "", _DEEPEST)


def _holds_signature(value: object, key: str, depth: int) -> bool:
    """`key` is the name under which the value stands."""
    if isinstance(value, list) and depth:
        return any(_holds_signature(each, key, depth - 1) for each in value)
    if isinstance(value, dict) and depth:
        kind = str(value.get("type"))
        if kind.endswith(("_result", "compaction")):  # a server's, which encrypts its own data
            return False
        by_call = key.strip("_").endswith("signatures")  # a table of them, as LangChain keeps
        inner = (
            (key if by_call else str(name), each)
            for name, each in value.items()
            if name not in _NOT_REASONING
        )
        is_hidden = bool(REASONING_KEY.search(key + kind)) and _is_hidden(value)
        return (
            is_hidden
            or _is_stored(value)
            or any(_holds_signature(each, name, depth - 1) for name, each in inner)
        )
    if not (value and SIGNATURE_KEY.search(key)):
        return False
    if isinstance(value, str) and value.startswith(("{", "[")):  # pi keeps whole records so
        with suppress(ValueError, RecursionError):
            return _holds_signature(json.loads(value), "reasoning", depth - 1)
    return not (isinstance(value, str) and _NO_SIGNATURE.fullmatch(value))


def _is_hidden(record: dict[object, object]) -> bool:
    """Whether a record of reasoning has data in place of its text, or no text at all."""
    has_text = any(map(record.get, ("content", "reasoning", "text")))
    return bool(record.get("data")) or (record.get("type") == "reasoning" and not has_text)


def _is_stored(record: dict[object, object]) -> bool:
    """Whether it names reasoning that OpenAI keeps, and does not have that itself."""
    ids = (record.get(name) for name in ("id", "itemId"))
    return any(isinstance(id, str) and id.startswith("rs_") for id in ids) and not record.get(
        "content"
    )
