"""Judges why a command was run, by its programs. A tool's name counts as a program."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import dropwhile

from ctxkeep.common.commands.shell import Pipeline, Program


class Intent(Enum):
    """Why a command was run."""

    SELECT = auto()  # to see a chosen part of something: `sed -n`, `grep`, `git diff`
    SHOW = auto()  # to see all of something: `cat`
    MIXED = auto()  # to see something, and to do something else
    WORK = auto()  # to test, build or install
    UNKNOWN = auto()


_PRINTS_FILE = r"cat|bat|type|get-content|gc|less|more"
_PRINTS_PART = r"sed|head|tail|nl"
PRINTERS = re.compile(f"{_PRINTS_FILE}|{_PRINTS_PART}|awk")
_SETS_STATUS = "exit", "false"
_SILENT = re.compile(r"cd|pushd|echo|printf|export|set|source|\.|true|for|done|fi|pwd|sleep|")
_SHOWS = re.compile(f"{_PRINTS_FILE}|curl|wget|tee")
_FILTERS = re.compile(r"[ef]?grep|rg|ag|ack|select-string|findstr|jq|yq|awk")
_SELECTS = re.compile(
    f"{_PRINTS_PART}|cut|sort|uniq|wc|column|ls|dir|find|fd|tree|du|diff|man|xxd|hexdump"
    r"|get-childitem|glob|view|read(?:_?file)?|web_?fetch|ctx_(?:read|search)"
)
# These two are matched against a program's name and arguments, with spaces between them.
_ASKS = re.compile(
    r"(?:\S+ (?:-m |run ))?ctxkeep (?:read|search|list)\b"
    r"|git (?:-[Cc] \S+ |--\S+ )*(?:diff|show|log|blame|grep|status|branch|tag|reflog|ls-\w+)\b"
    r"|.* --(?:help|collect-only|list|dry-run)\b|make (?:.* )?-n\b"
)
_WORKS = re.compile(
    r"(?:^|[ /])(?:pytest|tox|unittest|jest|vitest|mocha|rspec|ctest|c?make|ninja|mvnw?|gradlew?"
    r"|tsc|gcc|g\+\+|clang|javac|rustc|(?:es|py)lint|flake8|clippy|mypy)(?: |$)"
    r"| (?:test|build|install|compile|check|lint|ci|sync|upgrade|update|plan|apply)(?:[ :]|$)"
)


def intent_of(pipelines: Iterable[Pipeline]) -> Intent:
    """What the pipelines of one command are for, taken together.

    One that shows text and then sets a status of its own stands for the run that printed the text.
    """
    pipelines = list(pipelines)
    intents = {_of_pipeline(each) for each in pipelines if each[0].name not in _SETS_STATUS}
    if intents & {Intent.SELECT, Intent.SHOW}:
        if intents & {Intent.WORK, Intent.UNKNOWN}:
            return Intent.MIXED
        if pipelines[-1][0].name in _SETS_STATUS and pipelines[-1][0].arguments != ["0"]:
            return Intent.UNKNOWN
        return Intent.SELECT if Intent.SELECT in intents else Intent.SHOW
    return Intent.WORK if Intent.WORK in intents else Intent.UNKNOWN


def hides_status(pipelines: Iterable[Pipeline]) -> bool:
    """Whether the status may be another program's than the first that does some work."""
    programs = (program for pipeline in pipelines for program in pipeline if program.name)
    return len(list(dropwhile(lambda program: _SILENT.fullmatch(program.name), programs))) > 1


def _of_pipeline(pipeline: Pipeline) -> Intent | None:
    first, *rest = pipeline
    if _SILENT.fullmatch(first.name) or first.outputs:
        return None
    if _selects(first) or any(_FILTERS.fullmatch(program.name) for program in pipeline):
        return Intent.SELECT
    if _SHOWS.fullmatch(first.name):
        return Intent.SELECT if any(map(_selects, rest)) else Intent.SHOW
    return Intent.WORK if _WORKS.search(_line(first)) else Intent.UNKNOWN


def _selects(program: Program) -> bool:
    return bool(_SELECTS.fullmatch(program.name) or _ASKS.match(_line(program)))


def _line(program: Program) -> str:
    """The program's words, with `_` for an argument that is a phrase, such as a message."""
    return " ".join([program.name, *("_" if " " in word else word for word in program.arguments)])
