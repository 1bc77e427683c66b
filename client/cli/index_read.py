"""Reads a file for `ctxkeep index`, as people save it."""

import codecs
import os
from collections.abc import Callable
from hashlib import sha256
from itertools import chain

from ctxkeep.common.errors import BadInput
from ctxkeep.common.output.documents import MAX_DOCUMENT, TextToIndex
from ctxkeep.common.text.decode import detect, is_readable
from ctxkeep.common.text.html import PAGE_START, page_text
from ctxkeep.common.wire.index import FileStamp

_MARKDOWN = ("", ".md", ".markdown", ".mdx", ".txt", ".rst")  # elsewhere `#` starts a comment
_PART = 1 << 20  # bytes that are decoded at once; the first part shows whether the file is sound
_NEED_A_MARK = ("utf-16", "utf-32")
_HTML = (".html", ".htm", ".xhtml")


class NotText(Exception):
    """The file is passed over, without an error, because it is empty or not text."""


def read_document(
    file: str, title: str, encoding: str | None, warn: Callable[[str], None]
) -> TextToIndex:
    """The document in a file, or on standard input for "-". It is decoded as it is used."""
    data, stamp = _bytes_of(file)
    codec = encoding or detect(data)
    parts = (data[start : start + _PART] for start in range(0, len(data), _PART))
    pieces = codecs.iterdecode(parts, codec, "replace")
    try:
        first = next(pieces, "")
    except UnicodeError as error:
        name = codecs.lookup(codec).name
        hint = f"; try {name}-le or {name}-be" if name in _NEED_A_MARK else ""
        raise BadInput(f"it cannot be read as {codec}: {error}{hint}") from None
    if not is_readable(first):
        raise NotText("a binary file, or text in another encoding: index it alone, with --encoding")
    if not encoding and "\ufffd" in first:
        warn(f"{file} has unreadable characters, stored as \ufffd; it may need --encoding")
    elif not encoding and not codec.lower().startswith("utf-8"):
        warn(f"{file} is not UTF-8, and was read as {codec}; --encoding names another")
    origin = "standard input" if file == "-" else os.path.abspath(file)
    suffix = os.path.splitext(file)[1].lower()
    if suffix in _HTML or (not suffix and PAGE_START.match(first)):
        return TextToIndex([page_text("".join([first, *pieces]))], title, origin, True, stamp)
    return TextToIndex(chain([first], pieces), title, origin, suffix in _MARKDOWN, stamp)


def _bytes_of(file: str) -> tuple[bytes, FileStamp | None]:
    with open(0 if file == "-" else file, "rb", closefd=file != "-") as stream:
        status = os.fstat(stream.fileno())
        size = status.st_size if stream.seekable() else 0
        data = stream.read(min(size or MAX_DOCUMENT, MAX_DOCUMENT) + 1)
    if len(data) > MAX_DOCUMENT:
        raise BadInput(f"it is over the limit of {MAX_DOCUMENT:,} bytes")
    is_file = file != "-" and size > 0
    return data, FileStamp(size, status.st_mtime_ns, sha256(data).digest()) if is_file else None
