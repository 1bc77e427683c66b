"""Masked text on its way to the store, as compressed blocks."""

import os
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import IO

import zstandard

from ctxkeep.common.wire.index import Block

BLOCK = 32_768  # characters
_IN_MEMORY = 8 << 20


class Spool:
    """Cuts text into compressed blocks, and holds them until they are sent.

    Blocks end at a line end where there is one. Past a few megabytes they wait in a file.
    """

    def __init__(self, folder: Path) -> None:
        self.chars = 0
        self.hash = sha256()
        self._folder = folder
        self._line = 1
        self._open_line = False
        self._pending = ""
        self._blocks: list[tuple[int, int, bytes | tuple[int, int]]] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)

    @property
    def lines(self) -> int:
        return self._line - 1 + self._open_line

    def write(self, text: str, *, last: bool = False) -> None:
        text, start = self._pending + text, 0
        while len(text) - start > BLOCK:
            end = text.rfind("\n", start + BLOCK // 2, start + BLOCK) + 1 or start + BLOCK
            self._add(text[start:end])
            start = end
        self._pending = text[start:]
        if last and self._pending:
            self._add(self._pending)

    def blocks(self) -> Iterator[Block]:
        for start, line, kept in self._blocks:
            if isinstance(kept, tuple):
                assert self._file
                self._file.seek(kept[0])
                kept = self._file.read(kept[1])
            yield Block(start, line, kept)

    def pieces(self) -> Iterator[str]:
        """The text again, a block at a time."""
        decompress = zstandard.ZstdDecompressor().decompress
        return (decompress(block.data).decode() for block in self.blocks())

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _add(self, text: str) -> None:
        self.hash.update(encoded := text.encode())
        data = self._compressor.compress(encoded)
        self._bytes += len(data)
        kept: bytes | tuple[int, int] = data
        if self._bytes > _IN_MEMORY:
            with suppress(OSError):  # with no room on disk, memory is better than loss
                kept = self._spill(data)
        self._blocks.append((self.chars, self._line, kept))
        self.chars += len(text)
        self._line += text.count("\n")
        self._open_line = not text.endswith("\n")

    def _spill(self, data: bytes) -> bytes | tuple[int, int]:
        import tempfile

        self._file = self._file or tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        position = self._file.seek(0, os.SEEK_END)
        return (position, len(data)) if self._file.write(data) == len(data) else data
