"""The pieces of a conversation, free of any host's message format."""

from typing import Literal

import msgspec

ItemKind = Literal["user", "thinking", "tool", "reply"]
# What can leave a request: either half of a tool item, a whole item, or a note of ours.
Part = Literal["result", "arguments", "reply", "thinking", "note"]

PARTS: dict[ItemKind, tuple[Part, ...]] = {
    "user": (),
    "thinking": ("thinking",),
    "tool": ("arguments", "result"),
    "reply": ("reply",),
}


class Item(msgspec.Struct, frozen=True, kw_only=True):
    """User input, thinking, a reply, or a tool call with its result."""

    kind: ItemKind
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
        """The text of one of this item's parts."""
        return self.arguments if part == "arguments" else self.text
