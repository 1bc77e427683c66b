"""Stores a long result of one of the host's tools whole, and makes what the model sees instead."""

import os
import re
from contextlib import ExitStack
from typing import Any, BinaryIO, NamedTuple, Self

import msgspec

from ctxkeep.claude.originals import Copy, saved_file, take_copy
from ctxkeep.client import Client
from ctxkeep.common.output.reply import join_lines
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.conversation.tool_rules import should_digest
from ctxkeep.plugin.host_text import subject_of
from ctxkeep.projects import project_name

DEADLINE = 30.0  # seconds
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
_SHELLS = ("Bash", "PowerShell")


class HostResult(msgspec.Struct, rename="camel"):
    """A tool's result, as the plugin describes it."""

    tool: str
    input: dict[str, Any]
    text: str  # what the model would see
    failed: bool
    session: str
    cwd: str
    copies: str | None = None  # the shell wrapper's folder
    stdout: Any = None  # the part of `text` that a successful command printed
    full_size: int | None = None  # in bytes, of output that the host saved

    @classmethod
    def parse(cls, request: dict[str, Any]) -> Self:
        return msgspec.convert(request, cls)

    @property
    def subject(self) -> str:
        return subject_of(self.input)


class Parts(NamedTuple):
    """A result, divided into the tool's output and what the host says around it."""

    output: str | BinaryIO
    before: str = ""
    after: str = ""
    restored: bool = False  # `output` has more than the host would show
    incomplete: bool = False


def replacement(client: Client, result: HostResult) -> str | None:
    """The text that takes the result's place, or None if the result is to stay as it is."""
    if not should_digest(result.tool, client.settings):
        return None
    with ExitStack() as files:
        if (parts := _divide(result, files)) is None:
            return None
        digest = client.digest(
            parts.output,
            f"{result.tool} {result.subject}".rstrip(),
            result.failed,
            command=result.subject if result.tool in _SHELLS else "",
            unaided=len(result.text),
            deadline=DEADLINE,
            project=_folder(client, result.cwd),
        )
    if not digest.ref or not (digest.truncated or parts.restored):
        return None
    warning = WAS_CUT(client.settings.language) if parts.incomplete else ""
    return join_lines(parts.before, digest.text, warning, parts.after)


def _divide(result: HostResult, files: ExitStack) -> Parts | None:
    if re.match(SAVED, result.text) and (saved := _of_saved(result, files)):
        return saved
    if result.failed:
        return _of_failure(result, files)
    if result.full_size:  # the file is gone, and the text only points to it
        return None
    stdout = result.stdout.strip() if isinstance(result.stdout, str) else ""
    if stdout and stdout in result.text:
        before, _, after = result.text.partition(stdout)
        indent = before[len(before.rstrip(" \t")) :]
        return Parts(indent + stdout, before.strip(), after.strip())
    if paged := _PAGED.search(result.text):
        return Parts(result.text[: paged.start()], after=paged[0].strip())
    return Parts(result.text)


def _of_saved(result: HostResult, files: ExitStack) -> Parts | None:
    path, preview = _PATH.search(result.text), _PREVIEW.search(result.text)
    file = path and saved_file(path[1], result.session, preview[1] if preview else "", files)
    if not file:
        return None
    after = result.text.rpartition(_PREVIEW_END)[2].strip() if _PREVIEW_END in result.text else ""
    incomplete = os.fstat(file.fileno()).st_size < (result.full_size or 0)
    return Parts(file, after=after, restored=True, incomplete=incomplete)


def _of_failure(result: HostResult, files: ExitStack) -> Parts:
    status = match[0] if (match := _EXIT_CODE.match(result.text)) else ""
    shown = result.text.removeprefix(status)
    head, *rest = _CUT.split(shown)
    copy = result.copies and take_copy(result.copies, result.subject, head[:2000], files)
    if not copy:
        return Parts(shown, status, incomplete=bool(rest))
    return Parts(copy.file, status, _hosts_remarks(shown, copy), restored=bool(rest))


def _hosts_remarks(shown: str, copy: Copy) -> str:
    """The last lines of the host's text that the command did not print, as about the sandbox."""
    remarks = []
    for line in reversed(shown.splitlines()):
        if line.strip() and copy.has(line):
            break
        remarks.append(line)
    return _CUT.sub("", "\n".join(reversed(remarks))).strip()


def _folder(client: Client, cwd: str) -> str | None:
    """Where the command ran, unless that is in another project than the one the tools look in."""
    return cwd if os.path.isdir(cwd) and project_name(cwd) == client.project else None
