"""What `doctor` learns of ctxkeep's place in a host."""

from typing import NamedTuple


class Installation(NamedTuple):
    """One place where a host has ctxkeep. Each host's `install.installations` lists them."""

    place: str  # such as "profile sdk"
    fault: str = ""  # what keeps it from working
    remedy: str = ""
