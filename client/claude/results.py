"""Takes a result of one of the host's tools apart, and finds what the host cut from it."""

import os
import re
import threading
from contextlib import ExitStack

from ctxkeep.claude.originals import Copy, saved_file, take_copy
from ctxkeep.client import Client
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.plugin import results
from ctxkeep.plugin.channel import Json
from ctxkeep.plugin.results import Unwrapped
from ctxkeep.projects import project_name

# How the host's two notices begin when it has saved a result to a file. JavaScript uses this too.
SAVED = r"^(?:<persisted-output>\n|Error: result \([^\n]*\) exceeds maximum allowed tokens)"
WAS_CUT = Phrase(
    "[Claude Code had cut this output before it was stored: the ref lacks parts, perhaps the end.]",
    "[保存之前 Claude Code 已截断此输出：ref 中缺少部分内容，可能包括结尾。]",
)
_PATH = re.compile(r"saved to:? (.+?)\.?\n")
_PREVIEW = re.compile(r"\nPreview [^\n]*\n(.*?)(?:\n\.\.\.)?\n</persisted-output>", re.DOTALL)
_PREVIEW_END = "</persisted-output>"
_EXIT_CODE = re.compile(r"(?:Exit code -?\d+\n)?")
_CUT = re.compile(r"\n\n\.\.\. \[\d+ (?:characters|lines) truncated\] \.\.\.")
_PAGED = re.compile(r"\n\n\[Showing results with pagination[^\n]{0,200}\]\Z")  # from Grep


def replacement(client: Client, result: Json, cancel: threading.Event | None = None) -> str | None:
    """The text for a result's place, or None. `digest` in bundle/register.js gives the result."""
    cwd, own = result["cwd"], result["folder"]
    # The command's folder counts unless it is in another project than the one the tools look in.
    folder = cwd if os.path.isdir(cwd) and project_name(cwd) == project_name(own) else own
    with ExitStack() as files:
        return results.replacement(
            lambda *_: _unwrap(result, files), client, result | {"folder": folder}, cancel
        )


def _unwrap(result: Json, files: ExitStack) -> Unwrapped | None:
    text, stdout = result["text"], result.get("stdout")
    if re.match(SAVED, text) and (saved := _of_saved(result, files)):
        return saved
    if result["failed"]:
        return _of_failure(result, files)
    if result.get("fullSize"):  # the file is gone, and the text only points to it
        return None
    stdout = stdout.strip() if isinstance(stdout, str) else ""
    if stdout and stdout in text:
        before, _, after = text.partition(stdout)
        indent = before[len(before.rstrip(" \t")) :]
        return Unwrapped(indent + stdout, before.strip(), after.strip())
    output, more_pages = results.split_status(text, _PAGED)
    return Unwrapped(output, after=more_pages.strip())


def _of_saved(result: Json, files: ExitStack) -> Unwrapped | None:
    text = result["text"]
    path, preview = _PATH.search(text), _PREVIEW.search(text)
    file = path and saved_file(path[1], result["session"], preview[1] if preview else "", files)
    if not file:
        return None
    after = text.rpartition(_PREVIEW_END)[2].strip() if _PREVIEW_END in text else ""
    incomplete = os.fstat(file.fileno()).st_size < (result.get("fullSize") or 0)
    return Unwrapped(file, after=after, restored=True, warning=WAS_CUT if incomplete else None)


def _of_failure(result: Json, files: ExitStack) -> Unwrapped:
    status = match[0] if (match := _EXIT_CODE.match(result["text"])) else ""
    shown, command = result["text"].removeprefix(status), result["arguments"].get("command", "")
    head, *rest = _CUT.split(shown)
    copy = result.get("copies") and take_copy(result["copies"], command, head[:2000], files)
    if not copy:
        return Unwrapped(shown, status, warning=WAS_CUT if rest else None)
    return Unwrapped(copy.file, status, _hosts_remarks(shown, copy), restored=bool(rest))


def _hosts_remarks(shown: str, copy: Copy) -> str:
    """The last lines of the host's text that the command did not print, as about the sandbox."""
    remarks = []
    for line in reversed(shown.splitlines()):
        if line.strip() and copy.has(line):
            break
        remarks.append(line)
    return _CUT.sub("", "\n".join(reversed(remarks))).strip()
