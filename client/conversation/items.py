"""The pieces of a conversation, free of any host's message format."""

import json
from typing import Literal

import msgspec

from ctxkeep.common.commands.description import CallDescription, describe_call, strings_in
from ctxkeep.common.text.size import BYTES_PER_TOKEN, size

ItemKind = Literal["user", "thinking", "tool", "reply"]
# What can leave a request: either half of a tool item, a whole item, an item's images and files,
# the signed reasoning of a step, or a note of ours.
Part = Literal["result", "arguments", "reply", "thinking", "media", "signature", "note"]
Piece = tuple[int, Part]  # an item's identity, and one of its parts

TEXT_PARTS: dict[ItemKind, tuple[Part, ...]] = {
    "user": (),
    "thinking": ("thinking",),
    "tool": ("arguments", "result"),
    "reply": ("reply",),
}

# Sizes are bytes of UTF-8. These are estimates, from the usage of recorded coding sessions.
CALL_BYTES = 250  # what the wire format adds to a call and its result
MEDIA_BYTES = 1600 * BYTES_PER_TOKEN  # an image or a file


class Item(msgspec.Struct, frozen=True, kw_only=True):
    """User input, thinking, a reply, or a tool call with its result."""

    kind: ItemKind
    text: str  # of a tool item: the result, as it was before any fold
    message: int  # where the host keeps the text
    block: int = 0  # where in that message, if it holds several results
    step: int = 0  # shared by the items of one assistant message
    key: str = ""  # the host's name for it, if it has one
    tool: str = ""
    arguments: str = ""  # JSON
    failed: bool = False
    media: int = 0  # how many images and files come with the text
    signed: bool = False  # its step carries signed or encrypted reasoning
    fixed: tuple[Part, ...] = ()  # parts of this item that must be sent as they are
    late: bool = False  # a result that does not follow its call, and is of no assistant message
    compacted: bool = False  # the provider ignores all that comes before this item
    # The log fills in the rest. A host gives a number only if a stub in its own log shows it.
    number: int = 0  # stays 0 for a call of context_release
    identity: int = 0

    def parsed_arguments(self) -> dict[str, object]:
        """A call's arguments. Empty unless they are a JSON object: a model can write anything."""
        try:
            arguments = json.loads(self.arguments)
        except (ValueError, RecursionError):
            return {}
        return arguments if isinstance(arguments, dict) else {}

    def describe(self) -> CallDescription:
        """What a call runs, reads, writes and asks for."""
        return describe_call(self.tool, self.parsed_arguments() or self.arguments)

    def readable(self, part: Part) -> str:
        """A part's text as a model reads it: of arguments, the strings in them, unescaped."""
        if part == "arguments" and (arguments := self.parsed_arguments()):
            return "\n".join(strings_in(arguments))
        return self.part(part)

    def part(self, part: Part) -> str:
        """The text of one of this item's parts."""
        return self.arguments if part == "arguments" else self.text

    def part_size(self, part: Part) -> int:
        """The bytes that one of this item's parts takes in a request."""
        return self.media * MEDIA_BYTES if part == "media" else size(self.part(part))

    @property
    def whole_size(self) -> int:
        """The bytes that all of this item takes in a request."""
        frame = CALL_BYTES if self.kind == "tool" else 0
        return frame + size(self.text) + size(self.arguments) + self.part_size("media")
