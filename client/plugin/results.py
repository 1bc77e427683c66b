"""Stores a long result of one of the host's tools whole, and makes what the model sees instead."""

import io
import json
import os
import re
import threading
from collections.abc import Callable
from typing import NamedTuple

from ctxkeep.client import Client
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.tool_rules import is_pinned, should_digest
from ctxkeep.plugin.channel import Json
from ctxkeep.plugin.host_text import comparable, subject_of

_SHELLS = ("bash", "pwsh", "powershell")
_STATUS_ROOM = 2000


class ToolOutput(NamedTuple):
    """A tool's result, taken apart."""

    body: str | bytes  # all of the output; bytes come from the host's overflow file
    status: str  # the host's own words at the end, which follow the digest too
    failed: bool


# Takes a result apart, reading no file over so many bytes. None: it is to stay as it is.
ResultReader = Callable[[Json, int], ToolOutput | None]


def digest(
    client: Client, request: Json, read: ResultReader, cancel: threading.Event
) -> str | None:
    """The digest of a host's tool result, or None if the result is to stay as it is."""
    tool, shown = request["tool"], request["text"]
    arguments = json.dumps(request.get("arguments"))
    item = Item(kind="tool", text=shown, message=0, tool=tool, arguments=arguments)
    if not should_digest(tool, client.settings) or is_pinned(item, client.settings):
        return None
    if (output := read(request, client.settings.max_output_bytes)) is None:
        return None
    body, status, failed = output
    result = client.digest(
        body if isinstance(body, str) else io.BytesIO(body),
        title := _title(tool, request.get("arguments")),
        failed,
        command=title if tool in _SHELLS else "",
        unaided=len(shown),
        cancel=cancel,
        project=request.get("folder"),
    )
    host_showed_all = isinstance(body, str) and shown.startswith(body)
    if not result.ref or (host_showed_all and not result.truncated):
        return None
    return result.text + status


def split_status(text: str, status: re.Pattern[str]) -> tuple[str, str]:
    """The text before the host's closing words, and those words."""
    match = status.search(text, max(0, len(text) - _STATUS_ROOM))
    return (text[: match.start()], match[0]) if match else (text, "")


def overflow(path: str, shown: list[str], most_bytes: int) -> bytes | None:
    """The host's file of a whole output, of which it shows these pieces.

    None if the file is too large, or lacks a piece: another plugin has then rewritten the result,
    perhaps to hide something.
    """
    if not os.path.isfile(path) or os.path.getsize(path) > most_bytes:
        return None
    with open(path, "rb") as file:
        whole = file.read(most_bytes)
    visible = comparable(whole)
    return whole if all(comparable(piece) in visible for piece in shown) else None


def _title(tool: str, arguments: object) -> str:
    subject = subject_of(arguments)
    return subject if tool in _SHELLS and subject else f"{tool} {subject}"
