"""Turns a command's bytes into text."""

import codecs

from ctxkeep.common.output.capture import Capture
from ctxkeep.common.text.decode import detect

_BATCH = 1 << 19


class OutputDecoder:
    """Decodes a command's bytes into a capture, in batches and up to the cap.

    With no `encoding`, the first batch that is not ASCII decides it. Until then there is
    nothing to choose, so most commands never load the detector.
    """

    def __init__(self, capture: Capture, encoding: str | None, cap: int) -> None:
        self.capped = False
        self._capture, self._room = capture, cap
        self._decoder = _decoder(encoding) if encoding else None
        self._batch = bytearray()

    def add(self, data: bytes) -> None:
        self.capped |= len(data) > self._room
        self._batch += data[: self._room]
        self._room -= min(len(data), self._room)
        if len(self._batch) >= _BATCH:
            self._write(last=False)

    def finish(self) -> None:
        self._write(last=True)

    def _write(self, *, last: bool) -> None:
        batch, self._batch = self._batch, bytearray()
        if self._decoder is None and not batch.isascii():
            self._decoder = _decoder(detect(batch))
        text = self._decoder.decode(batch, last) if self._decoder else batch.decode("ascii")
        self._capture.write(text, last=last)


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder(encoding)("replace")
