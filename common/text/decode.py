"""Turns a file as people save it into text."""

import chardet

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "gb18030", "cp1252"]
_TERMINAL_CONTROLS = bytes.maketrans(b"\x07\x08\x0f\x1b", b"    ")  # a coloured log is no binary


def decode(data: bytes) -> str | None:
    """The text without its byte order mark, or None if the bytes are not text."""
    # The detector weighs only the start of its input, where a log has nothing telling, and one
    # damaged line would rule UTF-8 out.
    telling = [line for line in data.splitlines(True) if not line.isascii()]
    sound = [line for line in telling if line.decode(errors="ignore").encode() == line]
    sample = b"".join(sound if 2 * len(sound) > len(telling) else telling) or data
    encoding = chardet.detect(
        sample.translate(_TERMINAL_CONTROLS),
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
    )["encoding"]
    return data.decode(encoding, "replace") if encoding else None
