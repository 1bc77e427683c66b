"""Turns bytes, as programs print them and people save them, into text."""

import re
from collections.abc import Sequence

# UTF-8 comes first, so two kinds of encoding are left out. The detector would choose a single-byte
# code page for UTF-8 with a damaged byte, and UTF-16 with no byte order mark for colours and a NUL.
# With ASCII on the list, it knows such text at once and does not weigh the others.
_UNICODE = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"
EAST_ASIAN = "gb18030", "big5", "shift_jis", "euc_jp", "euc_kr"
_UNREADABLE = re.compile("[\0\ufffd]")


def detect(data: bytes | bytearray, code_pages: Sequence[str] = EAST_ASIAN) -> str:
    """The codec that reads the bytes: one of Unicode's, or of the code pages.

    Raises ValueError for a code page that the detector does not know.
    """
    import chardet

    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=[*_UNICODE, *code_pages],
        no_match_encoding="utf-8",
    )
    encoding = found["encoding"]  # it names none for binary data, or for a coloured log
    return encoding if encoding and encoding != "ascii" else "utf-8"


def scrub(text: str) -> str:
    """Replace lone surrogates, which a JSON host can send and UTF-8 cannot hold."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def is_readable(text: str) -> bool:
    """False if over a tenth of the text's start is NULs and bytes that could not be decoded."""
    start = text[:8192]
    return len(_UNREADABLE.findall(start)) <= max(3, len(start) // 10)


def decode(data: bytes) -> str | None:
    """The text without its byte order mark, or None if it is not readable."""
    text = data.decode(detect(data), "replace")
    return text if is_readable(text) else None
