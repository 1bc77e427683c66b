"""What a line of tool output is, judged by the conventions that build tools share.

The patterns run in RE2 on UTF-8 bytes, so a scan is linear whatever the text.
"""

import re
from enum import Enum, auto
from functools import cache
from typing import Any

import re2


class LineKind(Enum):
    """A line is of the first kind whose patterns it matches."""

    CONTROL = auto()  # meant for a CI system's log viewer
    BLANK = auto()
    STEP_PASSED = auto()
    STEP_FAILED = auto()  # a CI system's word that a step has ended the job
    HARMLESS = auto()  # a passing test or stock advice, whatever words it has
    LIBRARY_FRAME = auto()
    FRAME = auto()
    WARNING = auto()
    SUMMARY = auto()  # says that something failed, not why
    FAILURE = auto()  # an error message or a failed test, in a form that prose and code lack
    PROGRESS = auto()
    TROUBLE = auto()  # something could not be done, which a tool may survive
    SUSPECT = auto()  # often a part of a failure, sometimes harmless
    MENTION = auto()  # has a word of failure in it
    DETAIL = auto()  # indented or marked as belonging to the line above
    OTHER = auto()


_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_STAMP = (
    r"(?:[^\t]*\t[^\t]*\t)?"  # `gh run view --log` puts the job and the step first
    rf"(?:\[(?:\d{{4}}-\d\d-\d\d[T ])?{_TIME}Z?\] ?"
    rf"|(?:\d{{4}}-\d\d-\d\d[T ])?{_TIME}(?:Z|[+-]\d\d:?\d\d)?(?: \d\d[OE][ +]| |$))"
)
# Says whose line it is, so it is quoted: a Docker build step, or a Compose service.
_LABEL = r"#\d+ \d+\.\d+ |[A-Za-z][\w.-]*[-_]\d+ +\| "

# In a kind that is scanned for, ^ must only mean the start of a line: a scan lets prefixes follow.
_PATTERNS = {
    LineKind.CONTROL: [
        r"^(?:travis_(?:fold|time):\S+|section_(?:start|end):\d+:\S+)$",
        r"^(?:##\[(?:endgroup\]|debug\])|##vso\[task\.set|::(?:endgroup|debug)::)",
        r"^\[Pipeline\] (?:[{}]|// \w+|\w+)$",
    ],
    LineKind.BLANK: [r"^\s*$"],
    LineKind.STEP_PASSED: [r'^The command ".*" exited with 0\.'],
    LineKind.STEP_FAILED: [
        r'" (?:failed and )?exited with [1-9]',
        r"##\[error\].*(?:exit code|exited with code|was canceled)",
        r"ERROR: (?:Job failed|script returned exit code)",
        r"Build step '.*' marked build as failure",
        r"^(?:Exited with code|Command exited with code) ",
        r"^No output has been received|^Too long with no output",
        r"^The job exceeded the maximum|^The log length has exceeded",
    ],
    LineKind.HARMLESS: [
        r"^\s*(?:ok\b|PASS\b|--- PASS|=== (?:RUN|PAUSE|CONT)|✓|✔|√|\[ +(?:OK|RUN) +\]|# Subtest)",
        r"(?:\.\. *(?:ok|OK|[Pp]assed|skipped|done|yes|no)|\D (?:PASSED|SKIPPED|XFAIL))"
        r"(?: *$| +[(\[\d])",
        r"(?:^|%\] )(?:PASSED|SKIPPED|XFAIL) |^not ok .* # (?:TODO|SKIP)",
        r"^npm (?:ERR!|error)(?: *$| (?:A complete log|This is (?:probably|most)|errno|code ELI"
        r"|argv|node|npm|If you|Make sure|not with|Tell the|You can|Or if|There is|Please incl"
        r"|Linux|Darwin|    ))",
        r"^\[ERROR\] *(?:$|To see the full|Re-run Maven|For more information|\[Help|After corr)",
        r"^(?:> )?Run with --|^\* Get more help|^Done\. Your build|^Your build has been stopped",
        r"^(?:Post job cleanup|Cleaning up |\[command\]|##\[section\]|Uploading artifacts)",
    ],
    LineKind.LIBRARY_FRAME: [
        r"^\s*(?:at|from|File|#) .*(?:node_modules|node:|\(internal/|-packages/|/gems/|/rustc/"
        r"|/lib/python|<frozen )",
        r"^\s*at (?:java|javax|jdk|sun|scala|kotlin|System|org\.(?:junit|gradle|apache))\.",
    ],
    LineKind.FRAME: [r"^\s+at \S.*(?:\d|\))$", r'^\s*File ".*", line \d', r":\d+:in [`']"],
    LineKind.WARNING: [
        r"^\s*(?:npm |\[|##\[)?(?i:warn(?:ing)?|deprecat\w+|notice)\b",
        r"(?:[:)] +|:\d+ +)(?:warning|note)\b|\w+Warning: |(?:警告|附注)(?::|：)",
    ],
    LineKind.SUMMARY: [
        r"\b[1-9]\d* (?:\w+ )?(?:failed|failing|failures?|errors?|problems?|offenses?)\b",
        r"\b(?i:fail(?:ures?|ed)?|errors?)(?:: *|=)[1-9]\d*(?:[,;)]|$)|^(?:#|ℹ) fail +[1-9]",
        r"\b(?:BUILD|Build|build|Tests?|TESTS?|Compilation|compilation) (?:FAIL|[Ff]ail)",
        r"make(?:\[\d+\])?: \*\*\*|^npm (?:ERR!|error) .*(?:Exit status|[Ff]ailed at|Test failed)",
        r"\b(?i:exit(?:ed)?(?: with)?(?: exit)? (?:code|status)):? [1-9]|non-zero (?:exit|code)",
        r"\d ?个(?:错误|失败)",
    ],
    LineKind.FAILURE: [
        r"(?:^|[:)\]] |\d |- )\s*(?i:(?:fatal |syntax |parse )?error|fatal|panic|fail(?:ure|ed)?)"
        r"(?: ?\[[\w-]+\]| [A-Z]+\d+)?(?::(?: |$)|!)",
        r"\[(?:ERROR|error|FATAL|FAIL(?:ED)?|Fail)\]|^::error|\[  FAILED  \]|^\s*\d+:\d+ +error ",
        r"(?:^|\s)(?:FAIL(?:ED|URE)?|ERROR|FATAL)(?:$|[\s:!])",
        r"(?:^|: )\s*(?:[\w$]+(?:\.|::))*[A-Z]\w*(?:Error|Exception|Failure)"
        r"(?: \[\w+\])?(?::(?: |$)|$)",
        r"Traceback \(most recent|Exception in thread|Unhandled [Ee]xception|panicked at",
        r"^\s*not ok\b|^E {3}|^_{3,} .* _{3,}$|^\s*(?:✗|✖|✘|✕|×|●|❌) |^\s*Failure/Error",
        r"undefined reference to|Undefined symbols|Segmentation fault|core dumped",
        r"command not found",
        r"[Aa]ssertion.{0,3} failed|' failed\.$|Sanitizer: |CMake Error|What went wrong|^E: ",
        r"^\s*\d+\) (?:Failure|Error)|#\s+Failed test|^\s*\*\* \(\w|^! [A-Z]|^Error in |aborted!",
        r"\b(?:level|severity)\"?[=:] ?\"?(?i:error|fatal|panic|critical)\b|^│ Error: ",
        r"^CONFLICT \(|^ ! \[(?:remote )?rejected\]|^curl: \(\d+\) ",
        r"^npm (?:ERR!|error) code E[A-KM-Z]",  # but ELIFECYCLE, which only repeats the exit code
        r"(?:错误|失败|异常)(?: ?[A-Z]+\d+)?(?::|：)|段错误|未定义的引用",
    ],
    LineKind.PROGRESS: [
        r"^\s*(?:\[?(?:INFO|info)\]?:? +)?(?:Download(?:ing|ed)|Compiling|Installing|Collecting"
        r"|Fetching|Unpacking|Setting up|Selecting|Preparing to|Resolving|Receiving|Checking"
        r"|Requirement already|Using|Building|Copying|Removing|Extracting|Get:\d+|Hit:\d+"
        r"|Ign:\d+|remote:|checking|copying|creating|adding|go: downloading)\s",
        r"^\s*\[ *\d+(?:%|/\d+)\] ",
        r"^make(?:\[\d+\])?: (?:Entering|Leaving)",
    ],
    LineKind.TROUBLE: [
        r"^\s*(?:Cannot|Can't|Could not|Couldn't|Unable to|Failed to|Killed|Aborted)\b",
        r"\b(?:No such file|Permission denied|Connection refused|[Tt]imed out|[Oo]ut of memory)",
        r"\b(?:has|have) failed|\bfailed(?: (?:to|with|on|in|at)\b|[:.!]|$)",
        r"^\S+:\d+:\d+: [EF]\d{3,4} ",  # flake8 and its kin
        r": (?:cannot|could not|unable to) |(?:^|: |：)(?:无法|找不到)",
        r"没有那个文件|权限不够|拒绝连接",
    ],
    LineKind.SUSPECT: [
        r"^\s*\d+\) \S|^npm (?:ERR!|error) |^diff |^\s*Caused by",
        r"^\s*\S+\.\w+(?::\d+:| ?\(\d+,\d+\):|: ?line \d|: \d+:)",
        r"^\s*(?:[-+>*] )?(?i:expected|actual|received|got|want|error|failed|failures?|failing)\b",
        r"^\s*(?:Invalid|Missing) ",
    ],
    LineKind.MENTION: [
        r"(?:^|[\s(\[])(?i:errors?|fail(?:s|ed|ures?|ing)?|fatal|exception|cannot|can't|could not"
        r"|couldn't|unable to|not found|does not|doesn't|denied|refused|invalid|unexpected"
        r"|undefined|unknown|unresolved|missing|mismatch|timeout|killed|abort(?:ed|ing)"
        r"|crash(?:ed)?|illegal|exceed(?:s|ed)|issues|violations?|conflicts?)(?:$|[\s:,!)\]]|\.(?:\s|$))",
        r"错误|失败|异常|无法|找不到|未找到|不存在|超时|拒绝",
    ],
    LineKind.DETAIL: [r"^(?:\s|[-+>|^]|@@ |\d+ +\|)"],
}
ALARMS = (LineKind.STEP_FAILED, LineKind.SUMMARY, LineKind.FAILURE, LineKind.TROUBLE)
_KINDS = list(_PATTERNS)


def _any_of(*kinds: LineKind) -> str:
    return "|".join(pattern for kind in kinds for pattern in _PATTERNS[kind])


# What to scan for. A match makes its line a candidate; `classify` has the last word.
ALARM = _any_of(*ALARMS)
HINT = _any_of(LineKind.STEP_PASSED, LineKind.SUSPECT, LineKind.MENTION)
# Starts in the first column, where diffs, commit messages and most source code have other text.
UNMISTAKABLE = (
    r"^(?:[\w./][\w./\\:-]*(?:\(\d+,\d+\))?: (?:(?:fatal )?error(?: [A-Z]+\d+)?:|错误)"
    r"|(?:error(?:\[\w+\])?|fatal|panic|ERROR|FATAL|FAIL|--- FAIL|[\w.]+(?:Error|Exception)): \S"
    r"|make(?:\[\d+\])?: \*\*\*|FAILED \S+::|not ok \d|\[ERROR\] \S|BUILD FAIL|错误(?::|：))"
)


def classify(row: bytes) -> LineKind:
    """The kind of a line that has no time stamp."""
    matches = _classifier().Match(_without(_LABEL, row))
    return _KINDS[min(matches)] if matches else LineKind.OTHER


def find(cue: str, data: bytes, start: int = 0) -> int:
    """The position of the last byte of the cue's next match, or -1."""
    match = _scanner(cue).search(data, start)
    return int(match.end()) - 1 if match else -1


def unstamped(row: bytes) -> bytes:
    return _without(_STAMP, row)


def _without(prefix: str, row: bytes) -> bytes:
    match = _prefix(prefix).match(row)
    return row[match.end() :] if match else row


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # bytes as they are: far smaller automata
    options.never_capture = options.never_nl = True
    return options


@cache
def _scanner(cue: str) -> Any:
    prefixed = cue.replace("^", f"^(?:{_STAMP})?(?:{_LABEL})?")
    return re2.compile(f"(?m){prefixed}".encode(), _options())


@cache
def _classifier() -> Any:
    patterns = re2.Set.SearchSet(_options())
    for kind in _KINDS:
        patterns.Add(_any_of(kind).encode())
    patterns.Compile()
    return patterns


@cache
def _prefix(prefix: str) -> re.Pattern[bytes]:
    return re.compile(prefix.encode())  # anchored and linear, and a call costs less than RE2's
