"""Tells a command line's options from the words of a command or a query, before it is parsed."""

import re
from itertools import pairwise

from ctxkeep.common.errors import BadInput

_EXEC_VALUES = ("--cwd", "--timeout", "--shell", "--project")
_EXEC_OPTIONS = (*_EXEC_VALUES, "--whole", "--json", "--help")
_SEARCH_VALUES = ("--limit", "--ref", "--project")
_SEARCH_OPTIONS = (*_SEARCH_VALUES, "--full", "--all", "--json", "--help")


def disambiguate(arguments: list[str]) -> list[str]:
    """The arguments as the parser should see them. Raises BadInput for a mistyped option."""
    if arguments[:1] == ["exec"]:
        arguments = _mark_program(arguments)
    end = arguments.index("--") if "--" in arguments else len(arguments)
    ours = ["--help" if argument == "-h" else argument for argument in arguments[:end]]
    if ours[:1] == ["search"]:
        _check_query(ours[1:])
    return ours + arguments[end:]


def _mark_program(arguments: list[str]) -> list[str]:
    """Put `--` before a program that has arguments, as in `exec ls -la`."""
    first = 1
    while first < len(arguments) and arguments[first].startswith("-") and arguments[first] != "--":
        first += 2 if arguments[first] in _EXEC_VALUES else 1
    match arguments[first:]:
        case [program, following, *_] if program != "--":
            if following.partition("=")[0] not in (*_EXEC_OPTIONS, "--"):
                return [*arguments[:first], "--", *arguments[first:]]
    return arguments


def _check_query(words: list[str]) -> None:
    """A query may start with dashes, but after other words `--typo` is meant as an option."""
    unknown = [
        word
        for word in words
        if re.fullmatch(r"--[a-z][\w-]*(=.*)?", word)
        and word.partition("=")[0] not in _SEARCH_OPTIONS
    ]
    plain = [
        word
        for before, word in pairwise(["", *words])
        if not word.startswith("--") and before not in _SEARCH_VALUES
    ]
    if unknown and plain:
        raise BadInput(
            f"search has no option {unknown[0]}; to search for it, put -- before the query"
        )
