"""Turns a file as people save it into text."""

from charset_normalizer import from_bytes

# Left to choose among all code pages, the detector mistakes short GBK files for Korean or Japanese.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]


def decode(data: bytes) -> str | None:
    """The text without its byte order mark, or None if the bytes are not text."""
    best = from_bytes(data, cp_isolation=_ENCODINGS).best()
    return None if best is None else str(best)
