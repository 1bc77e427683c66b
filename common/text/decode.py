"""Turns bytes, as programs print them and people save them, into text."""

import re

# Only encodings that reject most byte sequences can compete with UTF-8. A single-byte code page
# accepts any, and would be chosen for UTF-8 that has one damaged byte.
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_EAST_ASIAN = ["gb18030", "big5hkscs", "cp932", "euc_jis_2004", "euc_kr"]
_NOT_TEXT = re.compile("[\0-\x06\x10-\x1a\ufffd]")


def detect(data: bytes | bytearray) -> str | None:
    """The codec of the bytes, or None if they have many controls or a binary format's signature."""
    import chardet

    return chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=_UNICODE + _EAST_ASIAN,
        no_match_encoding="utf-8",
        compat_names=False,
    )["encoding"]


def decode(data: bytes) -> str | None:
    """The text without its byte order mark, or None if the bytes are not text."""
    codec = detect(data)
    text = data.decode(codec or "utf-8", "replace")
    # The detector also takes a coloured log for binary.
    return None if codec is None and _is_binary(text[:8192]) else text


def _is_binary(text: str) -> bool:
    return len(_NOT_TEXT.findall(text)) > max(2, len(text) // 10)
