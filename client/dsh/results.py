"""Takes a result of one of the host's tools apart, and finds what the host cut from it."""

import re
from itertools import groupby
from pathlib import Path

from ctxkeep.conversation.tool_rules import reports_failure
from ctxkeep.plugin.channel import Json
from ctxkeep.plugin.results import Unwrapped, split_status

# The host ends a command's result with these, and both its prompt and its display look for them.
_STATUS = re.compile(
    r"(?:\n\[(?:exit code|killed by signal|timed out|stopped|sandbox|status)\b.*\])+\Z"
)
_STDERR = "\n[stderr]\n"


def unwrap(request: Json, most_bytes: int) -> Unwrapped:
    """The whole output. The host has a limit of its own on its overflow files."""
    text = _whole(request["text"], request.get("value") or {})
    body, status = split_status(_whole_job(text, request.get("jobFiles") or []), _STATUS)
    restored, failed = not request["text"].startswith(body), reports_failure(status.splitlines())
    return Unwrapped(body, after=status, restored=restored, failed=failed)


def _whole(text: str, value: Json) -> str:
    """The text with what the host cut from it. Text that another plugin rewrote is left alone."""
    for stream in value.get("stdout", {}), value.get("stderr", {}):
        if path := stream.get("spillPath"):
            cut = f"{stream['text']}\n[output truncated; full output: {path}]"
            text = text.replace(cut, _read(path), 1)
    matches = value.get("matches")
    if matches and re.match(rf"Found \d+ of {len(matches)} matches\n", text):
        files = (
            "\n".join([path, *(f"Line {m['lineNumber']}: {m['line']}" for m in group)])
            for path, group in groupby(matches, lambda match: match["path"])
        )
        return "\n\n".join([f"Found {len(matches)} matches", *files])
    return text


def _whole_job(text: str, paths: list[str]) -> str:
    """A background job's output, from the file of each stream that overflowed and the text."""
    notice = f"\n[some output was dropped from memory; full output: {', '.join(paths)}]"
    # The result that says that a command became a job can be cut without that notice.
    cut = text.rfind(notice) if notice in text else text.rfind("\n[still running after ")
    if cut < 0 or not paths:
        return text
    files = {Path(path).stem.rpartition("-")[2]: _read(path) for path in paths}
    # A command can print the separator too, so a stream with no file takes all that may be its.
    kept = f"\n{text[:cut]}"
    out = files.get("stdout") or kept.rsplit(_STDERR, 1)[0][1:]
    err = files.get("stderr") or kept.partition(_STDERR)[2]
    streams = [stream.removesuffix("\n") for stream in ([out, err] if err else [out])]
    return _STDERR.join(streams) + text[cut:].removeprefix(notice)


def _read(path: str) -> str:
    return Path(path).read_bytes().decode(errors="backslashreplace")
