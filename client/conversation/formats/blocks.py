"""Content as all three formats have it: a string, or a list of typed blocks."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ctxkeep.common.text.size import size
from ctxkeep.conversation.formats import Message
from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.render import notes

Content = str | list[Message] | None

TEXT_TYPES = "text", "input_text", "output_text"
MEDIA_TYPES = (
    *("image", "image_url", "input_image", "document", "file", "input_file"),
    *("audio", "input_audio", "video", "media"),
)
THINKING_TYPES = "thinking", "redacted_thinking"
STREAMS = "stdout", "stderr"
_FARTHEST_CALL = 2000  # messages before a late result
# For a message that held nothing but signed reasoning: providers refuse an empty one.
NO_REASONING = "[reasoning left out]"


class TypedBlock(msgspec.Struct):
    """The one field that every block must have."""

    type: str


def blocks_of(content: Any, *types: str) -> list[Message]:
    """The blocks of these types. None, if the content is no list."""
    blocks = content if isinstance(content, list) else []
    return [block for block in blocks if isinstance(block, dict) and block.get("type") in types]


def text_of(content: Any) -> str:
    """The content's text, with that of several blocks joined."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in _texts(content))


def shell_runs(content: Any) -> list[Message]:
    """What each command of a shell call printed, if the content is that."""
    entries = content if isinstance(content, list) else []
    return [entry for entry in entries if isinstance(entry, dict) and "stdout" in entry]


def media_of(content: Any) -> list[Message]:
    """The content's images and files."""
    return blocks_of(content, *MEDIA_TYPES)


def with_text(content: Content, text: str) -> Content:
    """The content with this text in place of its own. Other blocks stay, and so do cache marks."""
    if not isinstance(content, list):
        return text
    if runs := shell_runs(content):  # each keeps its outcome
        emptied = [run | dict.fromkeys(STREAMS, "") for run in runs]
        return [emptied[0] | {"stdout": text}, *emptied[1:]]
    texts = _texts(content)
    return _merged(content, texts, {**texts[0], "text": text})


def without_media(content: list[Message], stub: Message) -> list[Message]:
    """The content with a text block in place of its images and files."""
    return _merged(content, media_of(content), stub)


def with_note(content: Content, note: str, text_type: str) -> Content:
    """A user's content with a note before its text.

    The note joins the first text block. Hosts turn a string into a block and back as they move
    their cache mark, and the provider must see the same text both times.
    """
    if not isinstance(content, list):
        return notes.joined(note, content or "")
    if not (texts := _texts(content)):
        return [*content, {"type": text_type, "text": note}]
    texts[0]["text"] = notes.joined(note, texts[0]["text"])
    return content


def as_blocks(content: Content, text_type: str) -> list[Message]:
    """The content as a list of blocks."""
    if isinstance(content, list):
        return content
    return [{"type": text_type, "text": content}] if content else []


def user_items(content: Any, index: int) -> Iterator[Item]:
    """The input in a user's message, unless that is only a note of ours."""
    if (text := notes.own_text(text_of(content))) is not None:
        yield Item(kind="user", text=text, message=index, step=index, media=len(media_of(content)))


def reply_items(content: Any, index: int, step: int) -> Iterator[Item]:
    """The reply in an assistant's message. One with citations, which point into it, stays."""
    if (text := text_of(content)).strip():
        cites = any(block.get("citations") or block.get("annotations") for block in _texts(content))
        fixed: tuple[Part, ...] = ("reply",) if cites else ()
        yield Item(kind="reply", text=text, message=index, step=step, fixed=fixed)


def thinking_items(content: Any, index: int) -> Iterator[Item]:
    """The thinking blocks of a message, as one item that is never rewritten."""
    if blocks := blocks_of(content, *THINKING_TYPES):
        text = "\n".join(str(block.get("thinking") or "") for block in blocks)
        yield Item(kind="thinking", text=text, message=index, step=index, fixed=("thinking",))


def without_thinking(content: list[Message]) -> list[Message]:
    """The content without its thinking blocks."""
    return [block for block in content if block.get("type") not in (*THINKING_TYPES, "reasoning")]


def as_step(items: list[Item], signed: bool) -> list[Item]:
    """The items of one step, each marked if the step has signed reasoning."""
    return [msgspec.structs.replace(item, signed=True) for item in items] if signed else items


def as_late(item: Item) -> Item:
    """The item of a result that does not follow its call, or is not its first. The call stays."""
    key = f"late:{item.key.partition(':')[2]}"
    return msgspec.structs.replace(
        item, step=item.message, key=key, late=True, fixed=("arguments",)
    )


def earlier(history: Sequence[Message], index: int) -> Iterator[Message]:
    """The messages in which the call of a late result is sought, the nearest first."""
    return (history[n] for n in range(index - 1, max(-1, index - _FARTHEST_CALL), -1))


def after_compaction(items: list[Item]) -> list[Item]:
    """The items, of which the first is marked as the first that the provider reads."""
    return [msgspec.structs.replace(item, compacted=True) for item in items[:1]] + items[1:]


def unread_size(content: Any, *read: str) -> int:
    """The bytes of the blocks that no item has: all but text, media and those of these types."""
    known = *TEXT_TYPES, *MEDIA_TYPES, *read
    blocks = content if isinstance(content, list) else []
    return sum(json_size(b) for b in blocks if isinstance(b, dict) and b.get("type") not in known)


def call_key(place: int, id: object) -> str:
    """A call's name within its step. Some servers give parallel calls the same id, or none."""
    return f"{place}:{id}"


def place_of(call: Item) -> int:
    """The place in a call's key."""
    return int(call.key.partition(":")[0])


def to_json(value: object) -> str:
    """A value as JSON, whatever it holds."""
    return json.dumps(value, ensure_ascii=False, default=str)


def json_size(value: object) -> int:
    """The bytes of something that we pass through unread."""
    return size(to_json(value))


def _texts(content: Any) -> list[Message]:
    return [b for b in blocks_of(content, *TEXT_TYPES) if isinstance(b.get("text"), str)]


def _merged(content: list[Message], old: list[Message], new: Message) -> list[Message]:
    """The content with `new` in place of the `old` blocks, and with their last cache mark."""
    for block in old:
        new |= {key: value for key, value in block.items() if "cache" in key and value}
    gone = set(map(id, old[1:]))
    return [new if block is old[0] else block for block in content if id(block) not in gone]
