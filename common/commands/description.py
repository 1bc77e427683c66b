"""The one description of a call, which digests, conversations and host plugins all go by."""

import re
import shlex
from typing import NamedTuple

from ctxkeep.common.commands import files
from ctxkeep.common.commands.intent import Intent, hides_status, intent_of
from ctxkeep.common.commands.shell import pipelines

_PATH_ARGUMENT = re.compile(r"(?:path|file|filename)s?$", re.IGNORECASE)
_COMMAND_ARGUMENTS = "command", "cmd"
_SUBJECT_ARGUMENTS = "pattern", "url", "query", "path"


class CallDescription(NamedTuple):
    """What a tool call or a shell command runs, reads, writes and asks for."""

    tool: str
    command: str  # empty unless it runs one
    title: str  # the command; or else the tool and what it was asked about, written as a command
    intent: Intent
    programs: tuple[str, ...]  # by name
    is_filtered: bool  # a pipe passes on only a part of some output
    hides_status: bool  # it can succeed although its work failed
    named: frozenset[str]  # files in an argument such as `path`, which it may read or write
    printed: frozenset[str]  # by a program such as `cat`
    written: frozenset[str]  # by a redirection, a program such as `tee`, or a patch

    @property
    def files(self) -> frozenset[str]:
        return self.named | self.printed | self.written


def describe_command(command: str) -> CallDescription:
    """The description of a shell command, or of another call by its title."""
    return describe_call("", {"command": command})


def describe_call(tool: str, arguments: object) -> CallDescription:
    """The description of a tool call. Its arguments are whatever the model wrote."""
    given = arguments if isinstance(arguments, dict) else {"input": arguments}
    command = _command(next((given[name] for name in _COMMAND_ARGUMENTS if name in given), ""))
    subject = [str(given[name]) for name in _SUBJECT_ARGUMENTS if name in given][:1]
    title = command or " ".join([tool, *map(shlex.quote, subject)])
    parsed = list(pipelines(title))
    printed, written = files.printed_and_written(parsed if command else [])
    for text in strings_in(given):
        written |= files.patched(text) if "*** Begin Patch" in text else set()
    paths = strings_in([value for name, value in given.items() if _PATH_ARGUMENT.search(name)])
    named = frozenset(files.normal(path) for path in paths if 0 < len(path) <= files.LONGEST_PATH)
    return CallDescription(
        tool=tool,
        command=command,
        title=title,
        intent=intent_of(parsed),
        programs=tuple(dict.fromkeys(p.name for each in parsed for p in each if p.name)),
        is_filtered=any(p.name not in ("tee", "cat") for each in parsed for p in each[1:]),
        hides_status=hides_status(parsed),
        named=named,
        printed=frozenset(printed),
        written=frozenset(written),
    )


def strings_in(arguments: object) -> list[str]:
    """The strings in a call's arguments, at any depth, in order."""
    strings, waiting = [], [arguments]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            strings.append(value)
        elif isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
    return strings


def _command(value: object) -> str:
    if isinstance(value, list):  # an argv
        return shlex.join(map(str, value))
    return value if isinstance(value, str) else ""
