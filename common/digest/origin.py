"""What is known of some output besides its text."""

from typing import NamedTuple


class Origin(NamedTuple):
    """What produced the output, and how that ended."""

    command: str  # or the name of a host's tool
    failed: bool
    exit_code: int | None = None
    lines_before: int = 0  # in its ref, which for a job also holds earlier output
    stopped: bool = False  # it was killed, timed out or cancelled
