"""Reads what any host reports of a tool call: what it was about, and the text that it showed."""

_SUBJECTS = ("command", "pattern", "url", "query", "path")
_INVISIBLE = bytes([*range(33), *range(127, 256)])


def subject_of(arguments: object) -> str:
    """The argument that best says what a call did, such as its command. Empty if none does."""
    given = arguments if isinstance(arguments, dict) else {}
    return next((str(given[name]) for name in _SUBJECTS if name in given), "")


def comparable(text: str | bytes) -> bytes:
    """Only the visible ASCII characters, by which a host's text is found in the original output.

    Hosts trim output, make spaces of some control characters, and decode in their own ways.
    """
    data = text.encode("ascii", "ignore") if isinstance(text, str) else text
    return data.translate(None, _INVISIBLE)
