"""Makes output for the tests of digests, and reads their replies."""

import re
from pathlib import Path

from ctxkeep.common.digest.kinds import digest
from ctxkeep.common.digest.origin import Origin

ROOM = 4330
WHOLE = 24_000
ERROR = "src/cart.c:12:5: error: 'total' undeclared"
GAP = re.compile(r"\.\.\. \[(?:lines|省略第) (\d+)-(\d+) (?:omitted|行)\] \.\.\.")
_NOTE = re.compile(
    r" \[(?:(?:occurs |出现 |同类共 )?\d+\+? (?:times|lines like this|次|行)|new)\]$"
)
_INDEX = re.compile(r"\[\d+\+? (?:problems in|个文件).*\]")


def reply(text, command="", code=0, **options):
    options = {"smart": True, "room": ROOM, "whole_chars": WHOLE, "language": "en"} | options
    pieces = [text] if isinstance(text, str) else text
    result = digest(pieces, Origin(command, code != 0, code), **options)
    may_exceed = result.whole or result.kind.endswith(("-map", "noise"))
    assert len(result.text) <= max(options["room"], options["whole_chars"] * may_exceed)
    return result


def shorten(text, *, failed=True, **options):
    return reply(text, code=2 * failed, **options).text


def fixture(name):
    return (Path(__file__).parents[1] / "fixtures/digest" / f"{name}.txt").read_text("utf-8")


def chatter(count, start=0):
    return "".join(f"linked object {n} into the archive\n" for n in range(start, start + count))


def buried(middle):
    return f"{chatter(400)}{middle}\n{chatter(400, 400)}"


def numbered(result):
    """The quoted lines by the numbers that the markers imply, and the last number."""
    lines, number = {}, 0
    for row in result.split("\n"):
        if gap := GAP.fullmatch(row):
            assert int(gap[1]) == number + 1 <= int(gap[2])
            number = int(gap[2])
        elif not _INDEX.fullmatch(row):
            number += 1
            lines[number] = _NOTE.sub("", row)
    return lines, number


def mapped(result, text):
    """The rows of a map, each with the lines of the text that its range names."""
    stored = text.split("\n")
    rows = re.findall(r"(?m)^(\d+)(?:-(\d+))? (.*)", result)
    return {row: stored[int(first) - 1 : int(last or first)] for first, last, row in rows}
