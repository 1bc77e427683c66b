"""Reads from a result what its stub must go on saying: that the call failed, or still runs."""

import json
import re
from contextlib import suppress

from ctxkeep.conversation.decisions import Spans

_EDGE = 1500  # characters at each end of a result, where a tool says how it ended
_LONGEST_JSON = 1 << 20
_MOST_HANDLES = 4
_ERROR = re.compile(
    r"\s*+(?:<(?:\w+_)?error>|(?:\w+\.)*\w*(?:[Ee]rror|ERROR|Exception)(?::| (?:in|while|\w+ing) )"
    r"|Traceback \(most|fatal: |(?:\w+ ){0,3}[Ff]ailed(?:[:.]| to )|An error occurred"
    r"|\w{0,6}(?:错误|失败)[:：])"
)
_RUNS = re.compile("running|background|(?:job|task) (?:was )?started|started as|后台|运行中")
_HANDLE = re.compile(
    r"(?i:\b(?:(?:job|task|session|shell|process|cell)(?:[ _]?id)?|ref|pid|id|handle))"
    r"(?: 为|[:=])? ?#?(?=[\w-]*\d)[\w-]{1,64}(?![\w-])"
)
_JSON_RUNS = re.compile(
    r'(?i)"(?:status|state)": ?"(?:running|in.?progress|pending|queued|started)"'
)
_JSON_HANDLE = re.compile(r'(?i)(?<=")\w*(?:id|ref|handle)": ?(?:"[^"\n]{1,64}"|\d{1,20})')


def says_failed(text: str) -> bool:
    """Whether a result starts as an error does, or is JSON that reports one."""
    if _ERROR.match(text, 0, _EDGE):
        return True
    with suppress(ValueError, RecursionError):
        if len(text) <= _LONGEST_JSON and text.lstrip().startswith("{"):
            said = {key.lower().replace("_", ""): value for key, value in json.loads(text).items()}
            return (
                any(said.get(key) is False for key in ("success", "ok", "succeeded"))
                or any(said.get(key) for key in ("error", "errors", "iserror", "exitcode"))
                or str(said.get("status")).lower() in ("error", "failed", "failure")
            )
    return False


def handles(text: str) -> Spans:
    """Where a result names what it left running, such as `ref 3fa9c2` or `session ID 7`."""
    if text.lstrip().startswith("{") and _JSON_RUNS.search(text):
        found = [match.span() for match in _JSON_HANDLE.finditer(text)]
        return tuple((start - 1, end) for start, end in found[:_MOST_HANDLES])
    spans = (
        match.span()
        for start, end in dict.fromkeys([(0, _EDGE), (max(0, len(text) - _EDGE), len(text))])
        if _RUNS.search(text[start:end].lower())
        for line in re.compile(".+").finditer(text, start, end)
        if _RUNS.search(line[0].lower())
        for match in _HANDLE.finditer(text, *line.span())
    )
    return tuple(sorted(set(spans))[-_MOST_HANDLES:])
