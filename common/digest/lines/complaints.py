"""Finds what a command's own programs said went wrong, among the text that they printed."""

import re
from collections.abc import Collection
from itertools import islice

from ctxkeep.common.digest.lines.reader import Line, LineReader

_SHELLS = "bash", "sh"
_LEVELS = "fatal", "error"  # as git says it, with no name
_REASON = re.compile(r".+: (?:[A-Z][a-z]+(?: [a-z]+)+|(?:command )?not found)$")
_MOST_PROGRAMS = 8
_MOST_TRIED = 200  # lines for each
_MOST = 8


def find(reader: LineReader, programs: Collection[str], *, failed: bool) -> list[Line]:
    """Lines such as `cat: src/lib: Is a directory`. One may end a file's last line."""
    found = {}
    for name in (*islice(programs, _MOST_PROGRAMS), *_SHELLS, *_LEVELS * failed):
        for line, starts_it in islice(reader.lines_with(f"{name}: "), _MOST_TRIED):
            is_last = failed and line.number == reader.length
            if starts_it or is_last or _REASON.match(line.text.partition(f"{name}: ")[2]):
                found[line.number] = line
    return sorted(found.values())[:_MOST]
