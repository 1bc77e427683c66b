"""What a line of tool output is, judged by the conventions that build tools share.

A pattern comes with words, one of which is in every line that it matches, as test_cues.py proves.
Words are found far faster, so a pattern is only compiled for, and tried on, lines that have one.
Callers pass a few hundred characters at most, which bounds what backtracking can cost.
"""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import cache, lru_cache

from ctxkeep.common.text.keywords import keywords
from ctxkeep.common.text.patterns import compiled


class LineKind(IntEnum):
    """A line is of the first kind whose patterns it matches."""

    CONTROL = auto()  # meant for a CI system's log viewer
    BLANK = auto()
    STEP_PASSED = auto()
    STEP_FAILED = auto()  # a CI system's word that a step has ended the job
    SKIPPED = auto()  # a test that was not run
    PASSED = auto()  # a passing test, whatever words it has
    ADVICE = auto()  # what a tool says after any failure, or a count of none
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


TIME = re.compile(r"\d\d:\d\d:\d\d")
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_STAMP = re.compile(
    r"(?:[^\t]*+\t[^\t]*+\t)?"  # `gh run view --log` puts the job and the step first
    rf"(?:\[(?:\d{{4}}-\d\d-\d\d[T ])?{_TIME}Z?\] ?"
    rf"|(?:\d{{4}}-\d\d-\d\d[T ])?{_TIME}(?:Z|[+-]\d\d:?\d\d)?(?: \d\d[OE][ +]| |$))"
)
# Says whose line it is, so it is quoted: a Docker build step, a Compose service or a runner's task.
_LABEL = re.compile(
    r"#\d+ \d+\.\d+ |[A-Za-z][\w.-]*[-_]\d+ +\| |\[[a-z][\w-]*+:[\w:-]++\] "
    r"|[\w@/-]++:(?:build|test|lint|typecheck)[\w:-]*: "
)
_STAMP_AND_LABEL = re.compile(f"(?:{_STAMP.pattern})?(?:{_LABEL.pattern})?")

# Each pattern with its words. A word in lower case stands for any case. A pattern with no words is
# tried on every line, so it must be one that fails at once.
_PATTERNS: dict[LineKind, dict[str, str]] = {
    LineKind.CONTROL: {
        r"^(?:travis_(?:fold|time):\S+$|section_(?:start|end):\d+:\S+$"
        r"|##\[(?:endgroup\]|debug\])|##vso\[task\.set|::(?:endgroup|debug)::"
        r"|\[Pipeline\] (?:[{}]|// \w+|\w+)$)": "",
    },
    LineKind.BLANK: {r"^\s*+$": ""},
    LineKind.STEP_PASSED: {r'^The command ".*" exited with 0\.': "exit"},
    LineKind.STEP_FAILED: {
        r'" (?:failed and )?exited with [1-9]|^(?:Exited|Command exited) with code ': "exit",
        r"##\[error\].*(?:exit code|exited with code|was canceled)": "error",
        r"ERROR: (?:Job failed|script returned exit code)": "error",
        r'^The command ".*" failed \d+ times': "fail",
        r"Build step '.*' marked build as failure": "fail",
        r"^(?:No output has been received|Too long with no output)": "no output",
        r"^(?:The job exceeded the maximum|The log length has exceeded)": "exceeded",
    },
    LineKind.SKIPPED: {
        r"\D SKIPPED(?: *+$| ++[(\[\d])|(?:^|%\] )SKIPPED |^\s*+(?:--- SKIP|○ skipped)"
        r"|^\s*+(?:not )?ok .* # (?i:skip)|\.\. *+(?:skipped|ignored)\b": "skip|ignored",
    },
    LineKind.PASSED: {
        r"^\s*+(?:ok\b|PASS\b|--- PASS|=== (?:RUN|PAUSE|CONT)|✓|✔|√|\[ +(?:OK|RUN) +\]"
        r"|# Subtest)": "",
        r"\.\. *+(?:ok|OK|[Pp]assed|done|yes|no)(?: *+$| ++[(\[\d])": "..",
        r"\D (?:PASSED|XFAIL)(?: *+$| ++[(\[\d])|(?:^|%\] )(?:PASSED|XFAIL) "
        r"|::\S++ PASSED": "PASSED|XFAIL",
        r"^(?:\S+\.py )?[.sx]++ ++\[ *\d+%\]$": "%]",
        r"(?<=  )OK(?: \([\d.]+m?s\))?$": "  OK",
        r"^not ok .* # TODO": "not ok",
    },
    LineKind.ADVICE: {
        r"^[\s#]*+(?i:fail(?:ed|ures?)?|errors?): ++0\b": "fail|error",
        r"^npm (?:ERR!|error)(?: *$| (?:A complete log|This is (?:probably|most)|errno|code ELI"
        r"|argv|node|npm|If you|Make sure|not with|Tell the|You can|Or if|There is|Please incl"
        r"|Linux|Darwin|    ))": "npm err",
        r"^\[ERROR\] *+(?:$|To see the full|Re-run Maven|For more information|\[Help"
        r"|After corr)": "error",
        r"^(?:(?:> )?Run with --|\* Get more help|Done\. Your build|Your build has been stopped"
        r"|Post job cleanup|Cleaning up |\[command\]|##\[section\]|Uploading artifacts)": "",
    },
    LineKind.LIBRARY_FRAME: {
        r"^\s*+(?:(?:at|from|File|#) .*(?:node_modules|node:|\(internal/|-packages/|/gems/|/rustc/"
        r"|/lib/python|<frozen )"
        r"|at (?:java|javax|jdk|sun|scala|kotlin|System|org\.(?:junit|gradle|apache))\.)": "",
        r"/gems/\S++(?<=:in) ": "/gems/",
    },
    LineKind.FRAME: {
        r'^(?:\s++at \S.*[\d)]$|\s*+File ".*", line \d)': "",
        r":\d+:in [`']": ":in ",
    },
    LineKind.WARNING: {
        r"^\s*+(?:npm |\[|##\[)?(?i:warn(?:ing)?|deprecat\w+|notice)\b": "warn|deprecat|notice",
        r"^.{0,60}?(?:\bWARN(?:ING)?\b|\b(?:level|severity)\"?[=:] ?\"?(?i:warn))": "warn",
        r"(?:[:)]|:\d++) ++(?:warning|note)\b|\wWarning: ": "warn|note",
        r"(?:警告|附注)[:：]": "警告|附注",
    },
    LineKind.SUMMARY: {
        r"\b[1-9]\d*+ (?:\w++ )?(?:failed|failing|failures?|errors?|problems?"
        r"|offenses?)\b": "fail|error|problem|offense",
        r"\b(?i:fail(?:ures?|ed)?|errors?)(?:: *+|=)[1-9]\d*+(?:[,;)]|$)": "fail|error",
        r"^[#ℹ] fail +[1-9]"
        r"|\b(?:BUILD|Build|build|Tests?|TESTS?|[Cc]ompilation) (?:FAIL|[Ff]ail)": "fail",
        r"make(?:\[\d+\])?: \*\*\*": ": ***",
        r"^npm (?:ERR!|error) .*(?:Exit status|[Ff]ailed at|Test failed)": "npm err",
        r"\b(?i:exit(?:ed)?(?: with)?(?: exit)? (?:code|status)):? [1-9]": "exit",
        r"non-zero (?:exit|code)": "non-zero",
        r"\d ?个(?:错误|失败)": "错误|失败",
    },
    LineKind.FAILURE: {
        r"(?:^|[:)\]\d-] )\s*+(?i:(?:fatal |syntax |parse )?error|fatal|panic|fail(?:ure|ed)?)"
        r"(?: ?\[[\w-]+\]| [A-Z]+\d+)?(?::(?: |$)|!)": "error|fatal|panic|fail",
        r"\[(?:ERROR|error|FATAL|FAIL(?:ED)?|Fail|  FAILED  )\]": "error|fatal|fail",
        r"^(?:::error|\s*+\d+:\d+ +error |Error in |│ Error: |\s*+Failure/Error"
        r"|\s*+\d+\) (?:Failure|Error))": "error|fail",
        r"(?<!\S)(?:FAIL(?:ED|URE)?|ERROR|FATAL)(?:$|[\s:!])": "error|fatal|fail",
        r"(?:^|: )\s*+(?:[\w$]++(?:\.|::))*+[A-Z]\w*(?:Error|Exception|Failure)"
        r"(?: \[\w+\])?(?::(?: |$)|$)": "error|exception|fail",
        r"Traceback \(most recent": "traceback",
        r"Exception in thread|Unhandled [Ee]xception|panicked at": "exception|panic",
        r"^\s*+not ok\b": "not ok",
        r"^E(?:   |: )": "E   |E: ",
        r"^_{3,}+ .* _{3,}+$": "___ ",
        r"^\s*+[✗✖✘✕×●❌] ": "✗|✖|✘|✕|×|●|❌",
        r"undefined reference to|Undefined symbols": "undefined",
        r"Segmentation fault|core dumped": "segmentation|core dumped",
        r"command not found": "not found",
        r"[Aa]ssertion.{0,3} failed|' failed\.$|#\s++Failed test|CMake Error": "fail|error",
        r"Sanitizer: |What went wrong|aborted!": "sanitizer|went wrong|abort",
        r"^(?:\s*+\*\* \(\w|! [A-Z])": "** (|! ",
        r"\b(?:level|severity)\"?[=:] ?\"?(?i:error|fatal|panic"
        r"|critical)\b": "error|fatal|panic|critical",
        r"^(?:CONFLICT \(| ! \[(?:remote )?rejected\]|curl: \(\d+\) )": "conflict|rejected|curl: (",
        r"^npm (?:ERR!|error) code E[A-KM-Z]": "npm err",  # ELIFECYCLE only repeats the exit code
        r"(?:错误|失败|异常)(?: ?[A-Z]+\d+)?[:：]|段错误|未定义的引用": "错误|失败|异常|未定义",
    },
    LineKind.PROGRESS: {
        r"^\s*+(?:(?:\[?(?:INFO|info)\]?:? +)?(?:Download(?:ing|ed)|Compiling|Installing|Collecting"
        r"|Fetching|Unpacking|Setting up|Selecting|Resolving|Receiving|Checking"
        r"|Requirement already|Using|Building|Copying|Removing|Extracting|Get:\d+|Hit:\d+"
        r"|Obtaining|Getting requirements|Preparing|Created wheel|Stored in|Attempting uninstall:"
        r"|Found existing|Uninstalling|Successfully uninstalled"
        r"|Ign:\d+|remote:|checking|copying|creating|adding|go: downloading)\s"
        r"|\[ *\d+(?:%|/\d+)\] |make(?:\[\d+\])?: (?:Entering|Leaving))": "",
    },
    LineKind.TROUBLE: {
        r"^\s*+(?:Cannot|Can't|Could not|Couldn't|Unable to|Failed to|Killed"
        r"|Aborted)\b": "cannot|can't|could|unable to|fail|killed|abort",
        r"\b(?:No such file|Permission denied|Connection refused|[Tt]imed out"
        r"|[Oo]ut of memory)": "no such file|denied|refused|timed out|out of memory",
        r"\b(?:has|have) failed|\bfailed(?: (?:to|with|on|in|at)\b|[:.!]|$)": "fail",
        r"^\S+:\d+:\d+: [EF]\d{3,4}:? ": ": E|: F",  # flake8 and its kin
        r": (?:cannot|could not|unable to) ": "cannot|could|unable to",
        r"(?:^|: |：)(?:无法|找不到)": "无法|找不到",
        r"没有那个文件|权限不够|拒绝连接": "没有那|权限不|拒绝",
    },
    LineKind.SUSPECT: {
        r"^\s*+\d+\) \S": ") ",
        r"^(?:npm (?:ERR!|error) |diff |\s*+Caused by)": "npm err|diff |caused by",
        r"^\s*+\S+\.\w++(?::\d+:| ?\(\d+,\d+\):|: ?line \d|: \d+:)": "0:|1:|2:|3:|4:|5:"
        "|6:|7:|8:|9:|):|line ",
        r"^\s*+(?:[-+>*] )?(?i:expected|actual|received|got|want|error|failed|failures?"
        r"|failing)\b": "expected|actual|received|got|want|error|fail",
        r"^\s*+(?:Invalid|Missing) ": "invalid|missing",
    },
    LineKind.MENTION: {
        r"(?<![^\s(\[])(?i:errors?|fail(?:s|ed|ures?|ing)?|fatal|exception|cannot|can't|could not"
        r"|couldn't|unable to|not found|does not|doesn't|denied|refused|invalid|unexpected"
        r"|undefined|unknown|unresolved|missing|mismatch|timeout|killed|abort(?:ed|ing)"
        r"|crash(?:ed)?|illegal|exceed(?:s|ed)|issues|violations?|conflicts?)"
        r"(?:$|[\s:,!)\]]|\.(?:\s|$))": "error|fail|fatal|exception|cannot|can't|could|unable to"
        "|not found|does|denied|refused|invalid|expected|undefined|unknown|unresolved|missing"
        "|mismatch|timeout|killed|abort|crash|illegal|exceed|issues|violation|conflict",
        r"错误|失败|异常|无法|找不到|未找到|不存在|超时|拒绝": "错误|失败|异常|无法|找不到|未找到"
        "|不存在|超时|拒绝",
    },
    LineKind.DETAIL: {r"^(?:\s(?!.{0,30}\d\d:\d\d:\d\d)|[-+>|^]|@@ |\d+ +\|)": ""},
}
_ALL_KINDS = frozenset(LineKind)
ALARMS = frozenset({LineKind.STEP_FAILED, LineKind.SUMMARY, LineKind.FAILURE, LineKind.TROUBLE})
HINTS = frozenset({LineKind.STEP_PASSED, LineKind.SUSPECT, LineKind.MENTION})
SIGNS = (ALARMS | HINTS) - {LineKind.STEP_PASSED, LineKind.STEP_FAILED}
_TROUBLES = ALARMS | {LineKind.WARNING, LineKind.MENTION}
DULL = frozenset(
    {LineKind.CONTROL, LineKind.BLANK, LineKind.PASSED, LineKind.SKIPPED, LineKind.ADVICE}
    | {LineKind.PROGRESS, LineKind.FRAME, LineKind.LIBRARY_FRAME}
)
DETAILS = frozenset(
    {LineKind.DETAIL, LineKind.FRAME, LineKind.LIBRARY_FRAME, LineKind.FAILURE, LineKind.SUSPECT}
)
# Most alarms have one of these words, which are few enough to look for in any amount of text.
LOUD_WORDS = (
    *("error", "fail", "fatal", "panic", "exception", "traceback", "not ok", "exit", "undefined"),
    *("segmentation", "错误", "失败", "异常", "✗", "✖", "✘", "✕", "●"),
)
# Starts in the first column, where diffs, commit messages and most source code have other text.
_UNMISTAKABLE = (
    r"^(?:[\w./][\w./\\:-]*(?:\(\d+,\d+\))?: (?:(?:fatal )?error(?: [A-Z]+\d+)?:|错误)"
    r"|(?:error(?:\[\w+\])?|fatal|panic|ERROR|FATAL|FAIL|--- FAIL|[\w.]+(?:Error|Exception)): \S"
    r"|make(?:\[\d+\])?: \*\*\*|FAILED \S+::|not ok \d|\[ERROR\] \S|BUILD FAIL|错误[:：])"
)


def classify(row: str) -> LineKind:
    """The kind of a line."""
    return next(_kinds_of(bare(row), _ALL_KINDS), LineKind.OTHER)


def has_sign_of_trouble(row: str) -> bool:
    """Whether a line warns or complains, whatever else it is."""
    return any(_kinds_of(row, _TROUBLES))


def _kinds_of(row: str, kinds: frozenset[LineKind]) -> Iterator[LineKind]:
    found = keywords(words_of(_ALL_KINDS)).find(row.encode(errors="replace"))
    for kind, pattern in _patterns_for(frozenset([word for _, word in found])):
        if kind in kinds and pattern.search(row):
            yield kind


@lru_cache(2048)
def may_be(kinds: frozenset[LineKind], word: str, row: bytes) -> bool:
    """Whether the line matches a pattern that these kinds have for the word: a quick first test."""
    text = bare(row.decode(errors="ignore"))
    return any(pattern.search(text) for pattern in _patterns_of(kinds, word))


def is_unmistakable(row: str) -> bool:
    """Whether the line reports a failure even if the command says that it succeeded."""
    return bool(compiled(_UNMISTAKABLE).match(_without(_LABEL, row)))


def bare(row: str) -> str:
    """The line without its time stamp and its label."""
    return _without(_STAMP_AND_LABEL, row)


def unstamped(row: str) -> str:
    """The line without the time stamp that starts it."""
    return _without(_STAMP, row)


@cache
def words_of(kinds: frozenset[LineKind]) -> tuple[str, ...]:
    """Words, one of which is in every line of these kinds."""
    lists = [words for kind in kinds for words in _PATTERNS.get(kind, {}).values() if words]
    return tuple(sorted({word for words in lists for word in words.split("|")}))


def _without(prefix: re.Pattern[str], row: str) -> str:
    match = prefix.match(row)
    return row[match.end() :] if match else row


@cache
def _patterns_of(kinds: frozenset[LineKind], word: str) -> list[re.Pattern[str]]:
    patterns = (entry for kind in kinds for entry in _PATTERNS[kind].items())
    return [
        compiled(pattern)
        for pattern, words in patterns
        if any(w and w in word for w in words.split("|"))
    ]


@lru_cache(1024)
def _patterns_for(found: frozenset[str]) -> list[tuple[LineKind, re.Pattern[str]]]:
    return [
        (kind, compiled(pattern))
        for kind, patterns in _PATTERNS.items()
        for pattern, words in patterns.items()
        if not (words and found.isdisjoint(words.split("|")))
    ]
