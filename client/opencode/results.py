"""Takes a result of one of OpenCode's tools apart, and finds what OpenCode cut from it."""

import re

from ctxkeep.plugin.channel import Json
from ctxkeep.plugin.results import ToolOutput, overflow, split_status

# That a command was stopped, or that a search or a listing stopped at a limit.
_STATUS = re.compile(
    r"\n\n(?:<shell_metadata>\n(?:.*\n){1,4}</shell_metadata>|\(Results (?:are )?truncated.*\))\Z"
)
_CUT = re.compile(
    r"\A\.\.\.output truncated\.\.\.\n\nFull output saved to: .*\n\n"
    r"|\.\.\.\d+ (?:lines|bytes) truncated\.\.\.\n\nThe tool call succeeded .*\n.*"
)


def read(request: Json, most_bytes: int) -> ToolOutput | None:
    """The whole output. None if the host cut it and the rest is out of reach."""
    text, status = split_status(request["text"], _STATUS)
    if code := request.get("exit"):  # the host does not tell the model
        status += f"\n[exit code: {code}]"
    if not (path := request.get("file")):
        return ToolOutput(text, status, request["failed"])
    whole = overflow(path, _CUT.split(text), most_bytes)
    return None if whole is None else ToolOutput(whole, status, request["failed"])
