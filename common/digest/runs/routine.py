"""The forms of line that are known to be routine: passing tests, and the progress of a build.

A line of these forms may be left out unread, so each pattern describes a whole line and leaves no
room for a message. The looser patterns in `cues` only weigh lines, and hide none.
"""

from enum import Enum, auto

from ctxkeep.common.digest.lines import cues
from ctxkeep.common.digest.lines.headings import FILE, indent
from ctxkeep.common.text.patterns import compiled


class Routine(Enum):
    """What a routine line tells of."""

    TEST = auto()
    PROGRESS = auto()


_TOOK = r"(?: +[(\[]?<? ?[\d.]+ ?(?:[mn]?s|sec)[)\]]?)?"
_DONE = r"(?: *\[ *(?:\d+%|\d+/\d+)\])?"
_NODE = r"\S+::[^\s\[]+(?:\[.*\])?"
_TESTS = (
    rf"(?:{_NODE} )?PASSED{_DONE}|(?:\[gw\d+\] {_DONE} )?PASSED {_NODE}|{_NODE} ",  # pytest
    rf"(?:\S+\.py )?[.sx]++{_DONE}(?<=\])|\.{{10,}}+(?: +\d+ / \d+ \( *\d+%\))?",  # a dot for each
    r"(?:[✓✔√]|\(pass\)) .+",
    r"ok \d++(?!.*# (?i:skip|todo)).*|# Subtest: .+",  # TAP
    rf"PASS(?:: \S+| +\S+{_TOOK}| \[ *[\d.]+s\] .+)?",
    rf"=== (?:RUN|PAUSE|CONT|NAME) +\S+|--- PASS: \S+{_TOOK}",  # Go
    r"ok +\t\S+\t(?:[\d.]+s|\(cached\))|\? +\t\S+\t\[no test files\]",
    rf".*\S ?\.\.++ *+(?:ok|OK|[Pp]assed){_TOOK}|\S.* > .+ PASSED",
    rf"\[ RUN +\] \S+|\[ +OK \] \S+{_TOOK}|\[-{{10}}\] \d+ tests? from \S+(?: \(\d+ ms total\))?",
    r"Start +\d+: \S+|Passed \S+ \[.{1,12}s\]",
    r"(?:\[INFO\] )?(?:Running [\w.$]+Tests?"
    r"|Tests run: \d+, Failures: 0, Errors: 0, Skipped: 0, Time.*)",
)
# A name, and then only versions, sizes, places and remarks in brackets.
_REMARK = r"\((?:[^()]|\([^()]*+\))*+\)"
_THING = (
    r"(?:from [\w.-]+: |from )?\S++"
    rf"(?: (?:{_REMARK}|(?=\S*[\d/])\S++|to|from|over|in|[kKMG]i?B|\.\.\.)(?!\S))*+"
)
_STEP = r"(?:\[(?:INFO|info)\] +|\[ *\d+(?:%|/\d+)\] )?"
_PROGRESS = (
    rf"{_STEP}(?:Compiling|Download(?:ing|ed)|Fetching|Installing|Collecting|Unpacking|Setting up"
    r"|Preparing to unpack|Selecting previously unselected package|Processing triggers for"
    r"|Using cached|Requirement already satisfied:|Stored in directory:|go: downloading"
    r"|Building \w+ object|Linking \w+ (?:\w+ library|executable)|Built target"
    rf"|-- Installing:) {_THING}",
    r"(?:Checking|Documenting|Fresh) [\w-]+ v\d\S*(?: \(.*\))?",
    r"(?:Get|Hit):\d+ \w+:\S+ .*|npm http (?:fetch GET [23]\d\d|cache) .*",
    r"(?:Building wheel for|Created wheel for) \S+(?: \(\S+\))?: (?:started|filename=.*|.* 'done')",
    r"(?:/\S*/)?(?:[\w-]+-)?(?:cc|gcc|[gc]\+\+|clang(?:\+\+)?|libtool: \w+:) (?:.* )?-[co] .*",
    r"(?:CC|CXX|LD|AR|AS|CCLD|CXXLD)(?: \[M\])? +\S+",
    r"make\[\d+\]: (?:Entering|Leaving) directory .*",
    r"copying \S+ -> \S+|creating build/\S+|adding '\S+'|byte-compiling \S+ to \S+",
    r"> Task :\S+(?: (?:UP-TO-DATE|NO-SOURCE|FROM-CACHE))?|checking .*\.\.\. (?:\(cached\) )?yes",
    r"[0-9a-f]{12}: (?:Pulling fs layer|Waiting|Verifying Checksum|(?:Download|Pull) complete"
    r"|Already exists|Preparing|Pushed|Layer already exists|(?:Downloading|Extracting) .*)",
    r"#\d+ (?:DONE [\d.]+s|CACHED|(?:extracting )?sha256:\w+ .*)",
    r"(?:remote: )?(?:\w+ing (?:objects|deltas|files)|(?i:progress)): +\d+%"
    r"(?:[\d\s.,/()|]|[KMG]iB(?:/s)?|done)*+",
    r"(?:[\w ]{0,30}: )? *\d+%\|[^|]*\| \S+ \[[^=]*\]|━++ .*|\d+K(?: [. ]{10})++ *\d+% .*",
    rf"正在(?:编译|下载|安装|解压|设置) {_THING}",
)
_FORMS = rf"\s*+(?:(?P<TEST>{'|'.join(_TESTS)})|{'|'.join(_PROGRESS)})\s*+"
_TAP_DETAIL = r" +(?:---|\.\.\.|duration_ms: [\d.]+|type: '\w+'|1\.\.\d+)"
_TEST_NAME = r"# \S.*|\w+ \([\w.]+\)"
_WARNINGS_PLACE = rf"(?:{FILE}: .*:|In file included from .*[:,])"


def form_of(row: str, above: Routine | None) -> Routine | None:
    """The form of a line without its time stamp. `above` is that of the line before."""
    if above is Routine.TEST and compiled(_TAP_DETAIL).fullmatch(row):
        return above
    if not (match := compiled(_FORMS).fullmatch(row)):
        return None
    if match["TEST"]:
        return Routine.TEST
    return None if cues.has_sign_of_trouble(row) else Routine.PROGRESS


def is_title(row: str, below: str) -> bool:
    """Whether a line only names the passing test, or the group of them, that is below it."""
    if compiled(_TEST_NAME).fullmatch(row):
        return below.startswith(("ok ", "# ")) if row[0] == "#" else " ... ok" in below
    return indent(row) == indent(below) - 2 and row.startswith((" ", "▶ "))


def leads_to_warning(row: str) -> bool:
    """Whether a line only says in which function or file the next warning is."""
    return bool(compiled(_WARNINGS_PLACE).fullmatch(row))
