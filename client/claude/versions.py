"""Which versions of Claude Code the plugin was seen to work in."""

import re

OLDEST = "2.1.345"  # in 2.1.330, a plugin cannot keep a process open
OLDEST_COMPACTING = "2.1.352"  # stubs take effect and outlive a resume; in 2.1.345 they do not


def is_older(version: str, other: str) -> bool:
    """Whether one version is older than the other."""
    return _numbers(version) < _numbers(other)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)[:3]]
