"""Finds the files that a call prints or writes, and knows which files hold instructions."""

import posixpath
import re
from collections.abc import Iterable

from ctxkeep.common.commands.intent import PRINTERS
from ctxkeep.common.commands.shell import Pipeline, Program

LONGEST_PATH = 500
_PATH = re.compile(r"(?![-+\d,]+\w?$|-|/dev/)[\w~$:./\\ @+*-]+")
_IN_PLACE = re.compile(r"-[a-zA-Z]*i|--in-place")
_PATCHED = re.compile(r"^\*\*\* (?:Add File|Update File|Move to): (.{1,500})", re.MULTILINE)
_INSTRUCTIONS = re.compile(
    r"(?:^|/)(?:(?:agents?|claude|gemini|qwen|skill|conventions|plan|todo)(?:\.\w+)?\.md"
    r"|[^/]*instructions\.md|\.\w+rules)$"
    r"|(?:^|/)(?:skills|\.\w+/(?:rules|plans|steering)|\.\w+rules)/.*\.mdc?$",
    re.IGNORECASE,
)


def printed_and_written(pipelines: Iterable[Pipeline]) -> tuple[set[str], set[str]]:
    """The files whose text these pipelines show, and those that they write."""
    printed: set[str] = set()
    written: set[str] = set()
    folder = ""
    for pipeline in pipelines:
        for program in pipeline:
            if program.name == "cd" and program.arguments:
                folder = posixpath.join(folder, program.arguments[0])[-LONGEST_PATH:]
            if not (program.outputs or pipeline[-1].outputs):
                printed |= _paths(folder, _printed(program))
            written |= _paths(folder, _written(program))
    return printed, written


def patched(text: str) -> set[str]:
    """The files that a patch in the format of `apply_patch` writes."""
    return {normal(path.strip()) for path in _PATCHED.findall(text)}


def holds_instructions(path: str) -> bool:
    """Whether agents keep instructions, a skill or a plan in a file of this name."""
    return bool(_INSTRUCTIONS.search(path))


def same_file(first: str, second: str) -> bool:
    """Whether two paths can be one file's, as when one is relative."""
    return f"/{first}".endswith(f"/{second}") or f"/{second}".endswith(f"/{first}")


def normal(path: str) -> str:
    """The path with forward slashes, and without `.` and `..` where they can go."""
    return posixpath.normpath(path.replace("\\", "/"))


def _printed(program: Program) -> list[str]:
    arguments = program.arguments
    if program.name == "git" and {"show", "cat-file"}.intersection(arguments):
        return [word.rpartition(":")[2] for word in arguments if ":" in word and word[0] != "-"]
    if not PRINTERS.fullmatch(program.name) or _edits_in_place(program):
        return []
    return program.inputs or (arguments[-1:] if program.name in ("sed", "awk") else arguments)


def _written(program: Program) -> list[str]:
    if program.name in ("tee", "set-content", "add-content", "out-file"):
        return program.outputs + program.arguments
    return program.outputs + (program.arguments[-1:] if _edits_in_place(program) else [])


def _edits_in_place(program: Program) -> bool:
    return program.name in ("sed", "perl") and any(map(_IN_PLACE.match, program.arguments))


def _paths(folder: str, words: list[str]) -> set[str]:
    paths = (word for word in words if len(word) <= LONGEST_PATH and _PATH.fullmatch(word))
    return {normal(posixpath.join(folder, path)) for path in paths}
