"""Takes a result of one of OpenCode's tools apart, and finds what OpenCode cut from it."""

import re

from ctxkeep.common.output.reply import join_lines
from ctxkeep.plugin.channel import Json
from ctxkeep.plugin.results import Unwrapped, from_overflow, split_status

# That a command was stopped, or that a search or a listing stopped at a limit.
_STATUS = re.compile(
    r"\n\n(?:<shell_metadata>\n(?:.*\n){1,4}</shell_metadata>|\(Results (?:are )?truncated.*\))\Z"
)
_CUT = re.compile(
    r"\A\.\.\.output truncated\.\.\.\n\nFull output saved to: .*\n\n"
    r"|\.\.\.\d+ (?:lines|bytes) truncated\.\.\.\n\nThe tool call succeeded .*\n.*"
)


def unwrap(request: Json, most_bytes: int) -> Unwrapped | None:
    """The whole output. None if the host cut it and the rest is out of reach."""
    text, status = split_status(request["text"], _STATUS)
    if code := request.get("exit"):  # the host does not tell the model
        status = join_lines(status, f"[exit code: {code}]")
    if path := request.get("file"):
        return from_overflow(path, _CUT.split(text), status, most_bytes)
    return Unwrapped(text, after=status)
