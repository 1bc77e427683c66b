"""Takes a result of one of pi's tools apart, and finds what pi cut from it."""

import re

from ctxkeep.plugin.channel import Json
from ctxkeep.plugin.results import Unwrapped, from_overflow, split_status

# How a command ended, or that a search or a listing stopped at a limit.
_STATUS = re.compile(
    r"\n\n(?:Command (?:exited|timed out|aborted|terminated)\b.*"
    r"|\[.*(?:limit reached|lines truncated).*\])\Z"
)
_SHELL_CUT = re.compile(r"\n\n\[Showing (?:lines|last) .*\]\Z")
_MCP_CUT = re.compile(
    r"\AWarning: truncated output .*\n.*\n\n|…\d+ chars truncated…|\n\n\[Full output: .*\]\Z"
)


def unwrap(request: Json, most_bytes: int) -> Unwrapped | None:
    """The whole output. None if pi cut it and the rest is out of reach, since pi's text says so."""
    text, status = split_status(request["text"], _STATUS)
    text, cut = split_status(text, _SHELL_CUT)
    if path := request.get("file"):
        return from_overflow(path, [text] if cut else _MCP_CUT.split(text), status, most_bytes)
    return None if cut else Unwrapped(text, after=status)
