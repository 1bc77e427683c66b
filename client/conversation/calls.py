"""Reads a tool call's arguments: its values, its shell command, and the files that it touches."""

import json
import posixpath
import re
from typing import NamedTuple

from ctxkeep.conversation.items import Item, Part

_PATH_ARGUMENT = re.compile(r"(?:path|file|filename)s?$", re.IGNORECASE)
_COMMAND_ARGUMENTS = "command", "cmd"
_PRINTERS = {
    "cat",
    "bat",
    "nl",
    "head",
    "tail",
    "sed",
    "awk",
    "less",
    "more",
    "type",
    "get-content",
}
_SEPARATOR = re.compile(r"&&|\|\|?|[;\n]")
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")
_PATH = re.compile(r"(?![-+\d,]+\w?$|-)[\w~$:./\\ @+*-]+")
_WRITES = re.compile(r"(?<!2)>|\s-i")
_LONGEST_COMMAND, _LONGEST_PATH = 2000, 500


class FileUse(NamedTuple):
    """The paths in a call."""

    named: frozenset[str]  # by an argument such as `path`
    printed: frozenset[str]  # by a shell command such as `cat`


def arguments_of(item: Item) -> dict[str, object]:
    """A call's arguments. Empty unless they are a JSON object: a model can write anything."""
    try:
        arguments = json.loads(item.arguments)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def readable(item: Item, part: Part) -> str:
    """A part's text as a model reads it: of arguments, the strings in them, without escapes."""
    if part != "arguments":
        return item.text
    if not (arguments := arguments_of(item)):
        return item.arguments
    strings: list[str] = []
    waiting: list[object] = [arguments]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            strings.append(value)
        elif isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
    return "\n".join(strings)


def command_of(item: Item) -> str:
    """The shell command that a call runs, if it runs one."""
    arguments = arguments_of(item)
    command = next((arguments[name] for name in _COMMAND_ARGUMENTS if name in arguments), "")
    if isinstance(command, list):  # an argv, such as bash -lc SCRIPT
        words = list(map(str, command))
        return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else " ".join(words)
    return command if isinstance(command, str) else ""


def file_use(item: Item) -> FileUse:
    """The files that a call names or prints."""
    named = [
        path
        for name, value in arguments_of(item).items()
        if _PATH_ARGUMENT.search(name)
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, str) and 0 < len(path) <= _LONGEST_PATH
    ]
    printed = _printed(command_of(item)[:_LONGEST_COMMAND].partition("<<")[0])
    return FileUse(frozenset(map(_normal, named)), frozenset(map(_normal, printed)))


def same_file(first: str, second: str) -> bool:
    """Whether two paths can be one file's, as when one is relative."""
    return f"/{first}".endswith(f"/{second}") or f"/{second}".endswith(f"/{first}")


def _printed(command: str) -> list[str]:
    paths, folder = [], ""
    for simple in _SEPARATOR.split(command):
        program, *words = ["".join(groups) for groups in _WORD.findall(simple)] or [""]
        if program == "cd" and words:
            folder = posixpath.join(folder, words[0])
        elif program.casefold() in _PRINTERS and not _WRITES.search(simple):
            operands = words[-1:] if program in ("sed", "awk") else words
            paths += [posixpath.join(folder, word) for word in operands if _PATH.fullmatch(word)]
    return paths


def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))
