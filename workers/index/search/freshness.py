"""Marks the hits whose file has changed since it was indexed."""

import hashlib
import os
import stat

import msgspec
from apsw import Connection

from ctxkeep.common.wire.index import FileStamp, Hit


def marked(db: Connection, hits: list[Hit]) -> list[Hit]:
    query = "SELECT origin, created, summary FROM sources WHERE ref = ? AND kind != 'output'"
    files = {ref: db.execute(query, (ref,)).get for ref in {hit.ref for hit in hits}}
    changed = {ref for ref, file in files.items() if file and _has_changed(*file)}
    return [msgspec.structs.replace(h, changed=True) if h.ref in changed else h for h in hits]


def _has_changed(path: str, indexed: float, encoded_stamp: bytes | None) -> bool:
    """With no stamp, the origin may be no file's name at all, and only a later time counts."""
    stamp = encoded_stamp and msgspec.msgpack.decode(encoded_stamp, type=FileStamp)
    try:
        if not os.path.isabs(path) or not stat.S_ISREG((now := os.stat(path)).st_mode):
            return bool(stamp)
        if not stamp:
            return now.st_mtime > indexed
        if now.st_size != stamp.size or now.st_mtime_ns == stamp.modified:
            return now.st_size != stamp.size
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest() != stamp.hash
    except (OSError, ValueError) as error:
        return bool(stamp) and isinstance(error, FileNotFoundError | NotADirectoryError)
