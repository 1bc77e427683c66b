"""The one policy for the results of a host's own tools. A host only unwraps its text."""

import io
import os
import re
import threading
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from ctxkeep.client import Client
from ctxkeep.common.commands.description import describe_call
from ctxkeep.common.output.reply import join_lines
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.index import FOR_A_CONVERSATION
from ctxkeep.conversation.tool_rules import should_digest
from ctxkeep.plugin.channel import Json

_SHELLS = "bash|pwsh|powershell"
# The tools whose results are output, in any letter case. A plugin offers no other: skills, plans
# and subagents' reports are written to be read whole. JavaScript gets this through its contract.
OUTPUT_TOOLS = f"^(?:{_SHELLS}|job_output|grep|glob|find|ls|web_?fetch|web_?search|mcp__.+)$"
_STATUS_ROOM = 2000
_INVISIBLE = bytes([*range(33), *range(127, 256)])


class Unwrapped(NamedTuple):
    """A tool's result, divided into the tool's output and what the host says around it."""

    output: str | BinaryIO
    before: str = ""
    after: str = ""
    restored: bool = False  # `output` has more than the host would show
    warning: Phrase | None = None  # says that the host has cut it, and the rest is gone
    failed: bool = False  # the host's words say so, though it does not mark the result


# Unwraps a result, and may leave a file of over so many bytes unread. None: it cannot be done.
Unwrapper = Callable[[Json, int], Unwrapped | None]


def replacement(
    unwrap: Unwrapper, client: Client, result: Json, cancel: threading.Event | None = None
) -> str | None:
    """Store a long result whole, and return the text for its place. None: it stays as it is."""
    call, shown = describe_call(result["tool"], result.get("arguments")), result["text"]
    if not client.settings.enabled or not should_digest(call, shown, client.settings):
        return None
    if (parts := unwrap(result, client.settings.max_output_bytes)) is None:
        return None
    digest = client.digest(
        parts.output,
        call.title,
        result["failed"] or parts.failed,
        command=call.command if re.fullmatch(_SHELLS, call.tool.lower()) else "",
        unaided=len(shown),
        origin=FOR_A_CONVERSATION,
        cancel=cancel,
        project=result.get("folder"),
    )
    if not digest.ref or not (digest.truncated or parts.restored):
        return None
    warning = parts.warning(client.settings.language) if parts.warning else ""
    return join_lines(parts.before, digest.text, warning, parts.after)


def split_status(text: str, status: re.Pattern[str]) -> tuple[str, str]:
    """The text before the host's closing words, and those words without the line end before."""
    match = status.search(text, max(0, len(text) - _STATUS_ROOM))
    return (text[: match.start()], match[0].removeprefix("\n")) if match else (text, "")


def from_overflow(path: str, shown: list[str], status: str, most_bytes: int) -> Unwrapped | None:
    """The output in the host's file, of which the host shows these pieces.

    None if the file is too large, or lacks a piece: another plugin has then rewritten the result,
    perhaps to hide something.
    """
    if not os.path.isfile(path) or os.path.getsize(path) > most_bytes:
        return None
    with open(path, "rb") as file:
        whole = file.read(most_bytes)
    visible = comparable(whole)
    if not all(comparable(piece) in visible for piece in shown):
        return None
    return Unwrapped(io.BytesIO(whole), after=status, restored=True)


def comparable(text: str | bytes) -> bytes:
    """Only the visible ASCII characters, by which a host's text is found in the original output.

    Hosts trim output, make spaces of some control characters, and decode in their own ways.
    """
    data = text.encode("ascii", "ignore") if isinstance(text, str) else text
    return data.translate(None, _INVISIBLE)
