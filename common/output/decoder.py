"""Turns a command's bytes into text."""

import codecs
from typing import Protocol

from ctxkeep.common.text.decode import detect

_BATCH = 1 << 19
_RECENT = 2048


class TextSink(Protocol):
    """Takes a command's text."""

    def write(self, text: str, *, last: bool = False) -> None: ...


class OutputDecoder:
    """Decodes a command's bytes into a sink, whenever there are `batch` of them or half a megabyte.

    With no `encoding`, the first batch that is not ASCII decides it.
    """

    def __init__(self, sink: TextSink, encoding: str | None, batch: int = _BATCH) -> None:
        self._sink, self._encoding, self._batch_size = sink, encoding, min(batch, _BATCH)
        self._decoder = _decoder(encoding) if encoding else None
        self._batch = bytearray()
        self._recent = b""

    def add(self, data: bytes) -> None:
        self._recent = (self._recent + data[-_RECENT:])[-_RECENT:]
        self._batch += data
        if len(self._batch) >= self._batch_size:
            self._write(last=False)

    def finish(self) -> None:
        self._write(last=True)

    def recent(self) -> str:
        """The last few lines, as they were printed."""
        return self._recent.decode(self._encoding or "utf-8", "replace")

    def _write(self, *, last: bool) -> None:
        batch, self._batch = self._batch, bytearray()
        if self._decoder is None and not batch.isascii():
            self._encoding = _encoding_of(batch, last)
            self._decoder = _decoder(self._encoding)
        text = self._decoder.decode(batch, last) if self._decoder else batch.decode("ascii")
        self._sink.write(text, last=last)


def _encoding_of(data: bytearray, last: bool) -> str:
    """The codec for these bytes. The detector takes 80 ms and 36 MB to load, so UTF-8 spares it."""
    try:
        codecs.utf_8_decode(data, "strict", last)
    except UnicodeDecodeError:
        return detect(data)
    return "utf-8"


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder(encoding)("replace")
