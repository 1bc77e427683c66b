"""Which versions of Claude Code the plugin works in."""

import re

# The oldest in which it was seen to run, and in which a resume was seen to keep its compaction.
OLDEST = "2.1.330"


def is_too_old(version: str) -> bool:
    """Whether this version is older than the oldest that works."""
    return _numbers(version) < _numbers(OLDEST)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)[:3]]
