"""Masked text on its way to the store, as compressed blocks."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, NamedTuple

from ctxkeep.common import zstd
from ctxkeep.common.wire.index import Block

BLOCK = 32_768  # characters
_IN_MEMORY = 8 << 20
_BATCH = 128  # blocks in a request; fewer if they compress badly
_BATCH_BYTES = 4 << 20


class Position(NamedTuple):
    """A place between two blocks."""

    blocks: int = 0
    chars: int = 0
    lines: int = 0  # before it, an unfinished one included
    next_line: int = 1  # the line that the next character is on


class Spool:
    """Cuts text into compressed blocks, and holds them until they are sent.

    Blocks end at a line end where there is one. Past a few megabytes they wait in a file. One
    thread may write while others read the blocks that are finished.
    """

    def __init__(self, folder: Path) -> None:
        self.chars = 0
        self.hash = sha256()
        self._folder = folder
        self._line = 1
        self._open_line = False
        self.pending = ""  # written, and not yet in a block
        self._blocks: list[tuple[int, int, bytes | tuple[int, int]]] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._file_lock = threading.Lock()

    @property
    def lines(self) -> int:
        return self._line - 1 + self._open_line

    @property
    def position(self) -> Position:
        """Where the finished blocks end."""
        return Position(len(self._blocks), self.chars, self.lines, self._line)

    def write(self, text: str, *, seal: bool = False) -> None:
        """Add text. With `seal`, all of it is in blocks afterwards, the last perhaps short."""
        text, start = self.pending + text, 0
        while len(text) - start > BLOCK:
            end = text.rfind("\n", start + BLOCK // 2, start + BLOCK) + 1 or start + BLOCK
            self._add(text[start:end])
            start = end
        self.pending = text[start:]
        if seal and self.pending:
            self._add(self.pending)
            self.pending = ""

    def blocks(self, first: int = 0, end: int | None = None) -> Iterator[Block]:
        for start, line, kept in self._blocks[first:end]:
            if isinstance(kept, tuple):
                assert self._file
                with self._file_lock:
                    self._file.seek(kept[0])
                    kept = self._file.read(kept[1])
            yield Block(start, line, kept)

    def batches(self, first: int = 0, end: int | None = None) -> Iterator[list[Block]]:
        """The blocks, in lists that each fit in a request. There is at least one list."""
        batch: list[Block] = []
        size = 0
        for block in self.blocks(first, end):
            if len(batch) == _BATCH or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
            batch.append(block)
            size += len(block.data)
        yield batch

    def pieces(self, first: int = 0, end: int | None = None) -> Iterator[str]:
        """The text again, a block at a time."""
        return (zstd.decompress(block.data).decode() for block in self.blocks(first, end))

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _add(self, text: str) -> None:
        self.hash.update(encoded := text.encode())
        data = zstd.compress(encoded)
        self._bytes += len(data)
        kept: bytes | tuple[int, int] = data
        if self._bytes > _IN_MEMORY:
            with self._file_lock, suppress(OSError):  # with no room, memory is better than loss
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
