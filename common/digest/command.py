"""What a command line, or the name of a tool, suggests about its output."""

import re
from enum import Enum, auto


class Intent(Enum):
    """Why a command was run."""

    SELECT = auto()  # to see a chosen part of something: `sed -n`, `grep`, `git diff`
    SHOW = auto()  # to see all of something: `cat`
    MIXED = auto()  # to see something, and to do something else
    WORK = auto()  # to test, build or install
    UNKNOWN = auto()


_LONGEST = 4000
_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|<<.*""", re.DOTALL)
_LEAD = re.compile(r"[\s({]*+(?:(?:\w+=\S*|sudo|time|env|nice|xargs(?: -\S+)*|do|then)\s++)*+")
_SILENT = re.compile(
    r"(?:cd|pushd|echo|printf|export|set|source|\.|true|for|done|fi|pwd)(?:\s|$)|$"
)
_SHOWS = re.compile(r"(?i:cat|bat|type|get-content|gc|curl|wget|less|more|tee)(?![\w.-])")
_FILTERS = re.compile(r"(?i:[ef]?grep|rg|ag|ack|select-string|findstr|jq|yq|awk)(?![\w.-])")
_SELECTS = re.compile(
    r"(?i:sed|head|tail|nl|cut|sort|uniq|wc|column|ls|dir|find|fd|tree|du|diff|man|xxd|hexdump"
    r"|get-childitem|glob|view|read(?:_?file)?|web_?fetch|ctx_(?:read|search)"
    r"|(?:\S+ (?:-m |run ))?ctxkeep (?:read|search|list))(?![\w.-])"
    r"|git (?:-[Cc] \S+ |--\S+ )*(?:diff|show|log|blame|grep|status|branch|tag|reflog|ls-\w+)\b"
    r"|.*\s--(?:help|collect-only|list)\b"
)
_WORKS = re.compile(
    r"(?:^|[\s/])(?:pytest|tox|unittest|jest|vitest|mocha|rspec|ctest|c?make|ninja|mvnw?|gradlew?"
    r"|tsc|gcc|g\+\+|clang|javac|rustc|(?:es|py)lint|flake8|clippy|mypy)(?:\s|$)"
    r"|\s(?:test|build|install|compile|check|lint|ci|sync|upgrade|update|plan|apply)(?:[\s:]|$)"
)


def intent(command: str) -> Intent:
    """Judge a command by the programs in it. The content has the last word."""
    lists = re.split(r"&&|\|\||[;\n]", _QUOTED.sub("_", command[:_LONGEST]))
    intents = {_of_pipeline(pipeline) for pipeline in lists} - {None}
    if intents & {Intent.SELECT, Intent.SHOW}:
        if intents & {Intent.WORK, Intent.UNKNOWN}:
            return Intent.MIXED
        return Intent.SELECT if Intent.SELECT in intents else Intent.SHOW
    return Intent.WORK if Intent.WORK in intents else Intent.UNKNOWN


def _of_pipeline(pipeline: str) -> Intent | None:
    first, *rest = (_program(stage) for stage in pipeline.split("|"))
    if _SILENT.match(first) or re.search(r"(?<![2>])>>? *[^&\s]", first):
        return None
    if any(map(_FILTERS.match, [first, *rest])) or _SELECTS.match(first):
        return Intent.SELECT
    if _SHOWS.match(first):
        return Intent.SELECT if any(map(_SELECTS.match, rest)) else Intent.SHOW
    return Intent.WORK if _WORKS.search(first) else Intent.UNKNOWN


def _program(stage: str) -> str:
    """A stage of a pipeline from its program's name on, without the folder."""
    return re.sub(r"^\S*/", "", _LEAD.sub("", stage, count=1))
