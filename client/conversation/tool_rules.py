"""What a tool's name and its result say: whose tool it is, whether it failed, what stays whole."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from ctxkeep.common.commands.description import CallDescription
from ctxkeep.common.commands.files import holds_instructions
from ctxkeep.common.commands.shell import matches
from ctxkeep.common.settings import Settings

RELEASE_TOOL = "context_release"
FETCH_TOOLS = ("ctx_search", "ctx_read", RELEASE_TOOL)
OUR_TOOLS = ("ctx_exec", "ctx_job", "ctx_index", *FETCH_TOOLS)

# Hosts pass on a user's answer, or the reason for a refusal, as the result of any tool.
_USERS_WORDS = re.compile(
    r"\W{0,3}(?:Error: )?(?:The user|User) (?:has )?"
    r"(?:(?:doesn't|does not|didn't|did not) (?:want|answer|approve|allow)|wants|asked|said|says"
    r"|answered|replied|responded|provided|chose|selected|approved|rejected|declined|denied|refused"
    r"|dismissed|skipped|cancell?ed|interrupted|aborted)\b"
)
# How our own tools' replies start or end, for a result whose call is not in the history.
_OUR_REPLY = re.compile(
    r"^(?:Fenced text is quoted|围栏内的文字|\[1\] .*ref |\[(?:lines|第) \d+-\d+ (?:of|行)"
    r"|\[.* ref[ 为]+\w{12})",
    re.MULTILINE,
)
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
    `*` stands for any text.
    """
    spellings = _bare(tool), _bare(re.split(r"__|[.:/]", tool)[-1])
    return any(fnmatchcase(spelling, _bare(name)) for name in names for spelling in spellings)


def _bare(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "")


def is_pinned(call: CallDescription, result: str, settings: Settings) -> bool:
    """Whether a tool call holds instructions, a plan or a user's words, and so stays as it is."""
    return (
        is_one_of(call.tool, settings.pinned_tools)
        or (len(result) <= settings.whole_chars and bool(_USERS_WORDS.match(result)))
        or any(map(holds_instructions, call.files))
    )


def should_digest(call: CallDescription, result: str, settings: Settings) -> bool:
    """Whether a long result is replaced by its digest, in `prepare` and in every host."""
    is_verbatim = is_ours(call.tool) or is_one_of(call.tool, settings.verbatim_tools)
    is_verbatim |= not call.tool and bool(_OUR_REPLY.search(f"{result[:100]}\n{result[-300:]}"))
    is_verbatim |= matches(call.command, settings.verbatim_commands)
    return not is_verbatim and not is_pinned(call, result, settings)


def result_failed(text: str) -> bool:
    """Whether a result says at either end that its command failed."""
    ends = text[:200].partition("\n")[0], text[-200:].rstrip().rpartition("\n")[2]
    return reports_failure(ends)


def reports_failure(status_lines: Iterable[str]) -> bool:
    """Whether one of these lines is a host's way of saying that a command failed."""
    return any(map(_FAILURE.match, status_lines))
