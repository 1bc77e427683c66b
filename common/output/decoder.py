"""Turns a command's bytes into text."""

import codecs
import locale
from collections.abc import Sequence
from typing import Protocol

from ctxkeep.common.text.decode import detect
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.text.size import PIECE, pieces

_RECENT = 2048
ESCAPED = Phrase(
    "[Bytes that are not {encoding} are shown as \\xNN. The setting output_encoding names a legacy"
    " code page.]",
    "[不是 {encoding} 的字节显示为 \\xNN。可用设置 output_encoding 指定传统代码页。]",
)


class TextSink(Protocol):
    """Takes a command's text."""

    def write(self, text: str, *, last: bool = False) -> None: ...


def code_pages(setting: str) -> list[str]:
    """The code pages that commands may print in: the one that is set, or else the system's."""
    return [setting or codecs.lookup(locale.getencoding()).name]


class OutputDecoder:
    """Decodes a command's bytes into a sink, a piece at a time, or after `most_held` if sooner.

    The first piece that is not ASCII decides between Unicode and the `code_pages`.
    """

    def __init__(self, sink: TextSink, code_pages: Sequence[str], most_held: int = PIECE) -> None:
        self._sink, self._code_pages, self._most_held = sink, code_pages, min(PIECE, most_held)
        self._encoding = "utf-8"
        self._decoder: codecs.IncrementalDecoder | None = None
        self._batch = bytearray()
        self._recent = b""
        self._has_escaped = False

    def add(self, data: bytes) -> None:
        self._recent = (self._recent + data[-_RECENT:])[-_RECENT:]
        self._batch += data
        if len(self._batch) >= self._most_held:
            self._write(last=False)

    def finish(self) -> None:
        self._write(last=True)

    def recent(self) -> str:
        """The last few lines, as they were printed."""
        return self._recent.decode(self._encoding, "backslashreplace")

    def take_remark(self, language: str) -> str:
        """A line for the reply, if bytes could not be read since this was last called."""
        has_escaped, self._has_escaped = self._has_escaped, False
        return ESCAPED(language, encoding=self._encoding.upper()) if has_escaped else ""

    def _write(self, *, last: bool) -> None:
        batch, self._batch = self._batch, bytearray()
        if self._decoder is None and not batch.isascii():
            self._encoding = detect(batch, self._code_pages)
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
        text = self._decode(self._decoder, batch, last) if self._decoder else batch.decode("ascii")
        for piece in pieces(text):
            self._sink.write(piece)
        if last:
            self._sink.write("", last=True)

    def _decode(self, decoder: codecs.IncrementalDecoder, data: bytearray, last: bool) -> str:
        """The text, with an escape for each byte that cannot be read, of which it takes note."""
        state, decoder.errors = decoder.getstate(), "strict"
        try:
            return decoder.decode(data, last)
        except UnicodeDecodeError:
            decoder.setstate(state)
            decoder.errors, self._has_escaped = "backslashreplace", True
            return decoder.decode(data, last)
