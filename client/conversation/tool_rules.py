"""What a tool's name and its result say: whose tool it is, whether it failed, what stays whole."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ctxkeep.common.settings import Settings
from ctxkeep.conversation.calls import file_use
from ctxkeep.conversation.items import Item

RELEASE_TOOL = "context_release"
FETCH_TOOLS = ("ctx_search", "ctx_read", RELEASE_TOOL)
OUR_TOOLS = ("ctx_exec", "ctx_job", "ctx_index", *FETCH_TOOLS)

_INSTRUCTION_FILE = re.compile(
    r"(?:^|/)(?:(?:agents?|claude|gemini|qwen|skill|conventions|plan|todo)(?:\.\w+)?\.md"
    r"|[^/]*instructions\.md|\.\w+rules)$"
    r"|(?:^|/)(?:skills|\.\w+/(?:rules|plans|steering)|\.\w+rules)/.*\.mdc?$",
    re.IGNORECASE,
)
# Hosts pass on a user's answer, or the reason for a refusal, as the result of any tool.
_USERS_WORDS = re.compile(r"\W{0,3}(?:Error: )?(?:The user|User) [a-z]")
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


@lru_cache(maxsize=1024)
def is_one_of(tool: str, names: tuple[str, ...]) -> bool:
    """Whether a setting's list names the tool.

    `read_file` also names `ReadFile`, `files.read_file` and `mcp__files__read_file`.
    """
    spellings = _bare(tool), _bare(re.split(r"__|[.:/]", tool)[-1])
    return any(_bare(name) in spellings for name in names)


def _bare(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "")


def is_pinned(item: Item, settings: Settings) -> bool:
    """Whether a tool call holds instructions, a plan or a user's words, and so stays as it is."""
    if is_one_of(item.tool, settings.pinned_tools):
        return True
    if len(item.text) <= settings.whole_chars and _USERS_WORDS.match(item.text):
        return True
    use = file_use(item)
    return any(map(_INSTRUCTION_FILE.search, use.named | use.printed))


def should_digest(tool: str, settings: Settings) -> bool:
    """Whether a long result of this tool is replaced by its digest, unless it is pinned."""
    whole = settings.verbatim_tools + settings.pinned_tools
    return not is_ours(tool) and not is_one_of(tool, whole)


def result_failed(text: str) -> bool:
    """Whether a result says at either end that its command failed."""
    ends = text[:200].partition("\n")[0], text[-200:].rstrip().rpartition("\n")[2]
    return reports_failure(ends)


def reports_failure(status_lines: Iterable[str]) -> bool:
    """Whether one of these lines is a host's way of saying that a command failed."""
    return any(map(_FAILURE.match, status_lines))
