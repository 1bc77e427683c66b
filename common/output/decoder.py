"""Turns a command's bytes into text."""

import codecs
from typing import Protocol

from ctxkeep.common.text.decode import detect
from ctxkeep.common.text.size import PIECE, pieces

_SAMPLE = 1 << 19  # bytes by which an encoding is chosen
_RECENT = 2048


class TextSink(Protocol):
    """Takes a command's text."""

    def write(self, text: str, *, last: bool = False) -> None: ...


class OutputDecoder:
    """Decodes a command's bytes into a sink, a piece at a time, or after `most_held` if sooner.

    With no `encoding`, half a megabyte from the first piece that is not ASCII decides it.
    """

    def __init__(self, sink: TextSink, encoding: str | None, most_held: int = _SAMPLE) -> None:
        self._sink, self._encoding, self._most_held = sink, encoding, most_held
        self._wanted = PIECE
        self._decoder = _decoder(encoding) if encoding else None
        self._batch = bytearray()
        self._recent = b""

    def add(self, data: bytes) -> None:
        self._recent = (self._recent + data[-_RECENT:])[-_RECENT:]
        self._batch += data
        if self._decoder is None and not data.isascii():
            self._wanted = _SAMPLE
        if len(self._batch) >= min(self._wanted, self._most_held):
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
            self._decoder, self._wanted = _decoder(self._encoding), PIECE
        text = self._decoder.decode(batch, last) if self._decoder else batch.decode("ascii")
        for piece in pieces(text):
            self._sink.write(piece)
        if last:
            self._sink.write("", last=True)


def _encoding_of(data: bytearray, last: bool) -> str:
    """The codec for these bytes. The detector takes 80 ms and 36 MB to load, so UTF-8 spares it."""
    try:
        codecs.utf_8_decode(data, "strict", last)
    except UnicodeDecodeError:
        return detect(data)
    return "utf-8"


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder(encoding)("replace")
