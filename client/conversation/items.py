"""The pieces of a conversation, free of any host's message format."""

from typing import Literal

import msgspec

Kind = Literal["user", "thinking", "tool", "reply"]
# What can leave a request: either half of a tool item, a whole item, or a note of ours.
Part = Literal["result", "arguments", "reply", "thinking", "note"]

PARTS: dict[Kind, tuple[Part, ...]] = {
    "user": (),
    "thinking": ("thinking",),
    "tool": ("arguments", "result"),
    "reply": ("reply",),
}
RELEASE_TOOL = "context_release"


class Item(msgspec.Struct, frozen=True, kw_only=True):
    """User input, thinking, a reply, or a tool call with its result."""

    kind: Kind
    text: str  # of a tool item: the result, as it was before any fold
    message: int  # where the host keeps the text
    step: int = 0  # shared by the items of one assistant message
    key: str = ""  # the host's name for it, if it has one
    tool: str = ""
    arguments: str = ""  # JSON
    failed: bool = False
    fixed: tuple[Part, ...] = ()  # parts of this item that must be sent as they are
    # The log fills in the rest.
    number: int = 0  # stays 0 for a call of context_release
    identity: int = 0

    def part(self, part: Part) -> str:
        return self.arguments if part == "arguments" else self.text

    def calls(self, *tools: str) -> bool:
        """Whether this calls one of our tools, whose names a host may prefix."""
        return self.tool.endswith(tools)

    def is_one_of(self, tools: tuple[str, ...]) -> bool:
        return is_one_of(self.tool, tools)


def is_one_of(tool: str, tools: tuple[str, ...]) -> bool:
    """In any letter case, and also by the last part of a name such as `mcp__files__read_file`."""
    names = tool.casefold(), tool.rpartition("__")[2].casefold()
    return any(name.casefold() in names for name in tools)


def size(text: str) -> int:
    """Bytes of UTF-8. Across scripts they follow tokens more closely than characters do."""
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def head(text: str, room: int) -> str:
    """The longest start of `text` that takes at most `room` bytes."""
    room = max(room, 0)
    return text[:room].encode(errors="replace")[:room].decode(errors="ignore")
