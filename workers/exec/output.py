"""Turns a command's bytes into text."""

import codecs

from ctxkeep.common.output.capture import Capture

_BATCH = 1 << 19


class OutputDecoder:
    """Decodes a command's bytes into a capture, in batches and up to the cap."""

    def __init__(self, capture: Capture, encoding: str, cap: int) -> None:
        self.capped = False
        self._capture, self._room = capture, cap
        self._decode = codecs.getincrementaldecoder(encoding)("replace").decode
        self._batch = bytearray()

    def add(self, data: bytes) -> None:
        self.capped |= len(data) > self._room
        self._batch += data[: self._room]
        self._room -= min(len(data), self._room)
        if len(self._batch) >= _BATCH:
            self._capture.write(self._decode(self._batch))
            self._batch.clear()

    def finish(self) -> None:
        self._capture.write(self._decode(self._batch, True), last=True)
