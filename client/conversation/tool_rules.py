"""What a tool's name and its result say: whose tool it is, whether it failed, what to digest."""

import re
from collections.abc import Iterable

from ctxkeep.common.settings import Settings

RELEASE_TOOL = "context_release"
OUR_TOOLS = ("ctx_exec", "ctx_index", "ctx_search", "ctx_read", RELEASE_TOOL)

_EXIT_CODE = r'(?:exit(?:ed with)?[ _]code|returncode)[":=> ]+-?[1-9]'
_FAILURE = re.compile(
    rf"\W*(?:(?:process|command) )?{_EXIT_CODE}"
    r"|\[(?:killed by signal|timed out|status: failed)"
    rf"|\[(?:status|stopped|sandbox)\b.*(?:{_EXIT_CODE}|signal|timed out)",
    re.IGNORECASE,
)


def is_ours(tool: str, names: tuple[str, ...] = OUR_TOOLS) -> bool:
    """Whether this is one of ctxkeep's tools, before whose names a host may put anything."""
    return tool.endswith(names)


def is_one_of(tool: str, names: tuple[str, ...]) -> bool:
    """Whether a setting's list names the tool.

    Letter case does not count, and `read_file` also names `mcp__files__read_file`.
    """
    spellings = tool.casefold(), tool.rpartition("__")[2].casefold()
    return any(name.casefold() in spellings for name in names)


def should_digest(tool: str, settings: Settings) -> bool:
    """Whether a long result of this tool is replaced by its digest."""
    return not is_ours(tool) and not is_one_of(tool, settings.verbatim_tools)


def reports_failure(status_lines: Iterable[str]) -> bool:
    """Whether one of these lines is a host's way of saying that a command failed."""
    return any(map(_FAILURE.match, status_lines))
