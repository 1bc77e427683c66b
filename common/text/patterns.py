"""Regular expressions that cost nothing until they are used, and a search for plain text."""

import re
from collections.abc import Iterator
from functools import cache


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """The pattern, compiled at its first use. Its classes, such as `\\w`, are ASCII only."""
    return re.compile(pattern, re.ASCII)


def occurrences(part: str, text: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    """Where `part` starts in `text[start:end]`, without overlaps."""
    while (start := text.find(part, start, end)) >= 0:
        yield start
        start += len(part)
