"""Stores documents: a large one on its own, and small ones many to a request."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.output.upload import Destination, Label, Upload, title_key
from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.wire.index import Append, Commit, FileStamp, Stored, StoreTexts, TextKind

MAX_DOCUMENT = 64_000_000  # characters
_BATCH_CHARS = 500_000  # also the size of a small document
_BATCH_DOCUMENTS = 250


class TextToIndex(NamedTuple):
    """A text to index, in pieces of any size."""

    pieces: Iterable[str]
    title: str
    origin: str
    markdown: bool
    stamp: FileStamp | None = None


class DocumentBatch:
    """Takes documents, and calls each one's `stored` once it is. Call `flush` after the last."""

    def __init__(self, destination: Destination, deadline: Deadline) -> None:
        self._destination, self._deadline = destination, deadline
        self._waiting: list[tuple[tuple[Append, Commit], Callable[[Stored], None]]] = []
        self._chars = 0

    def add(self, document: TextToIndex, stored: Callable[[Stored], None]) -> bool:
        """Clean a document and queue it. Returns False, and stores nothing, if it is blank."""
        title, blank = document.title.strip(), True
        kind: TextKind = "markdown" if document.markdown else "text"
        label = Label(
            title, document.origin, title_key(title) if title else None, stamp=document.stamp
        )
        with closing(Upload(self._destination, label)) as upload:
            for text in _cleaned(document.pieces):
                self._deadline.check("reading the text")
                blank = blank and (not text or text.isspace())
                upload.write(text, last=False)
            upload.write("", last=True)
            if blank:
                return False
            if (
                self._chars + upload.spool.chars > _BATCH_CHARS
                or len(self._waiting) == _BATCH_DOCUMENTS
            ):
                self.flush()
            if upload.spool.chars > _BATCH_CHARS:
                upload.send(kind, self._deadline)
                stored(upload.commit(self._deadline))
            else:
                self._waiting.append((upload.requests(kind, self._deadline), stored))
                self._chars += upload.spool.chars
        return True

    def flush(self) -> None:
        waiting, self._waiting, self._chars = self._waiting, [], 0
        if waiting:
            request = StoreTexts([requests for requests, _ in waiting])
            replies = self._destination.caller.call(request, list[Stored], self._deadline)
            for (_, stored), reply in zip(waiting, replies, strict=True):
                stored(reply)


def _cleaned(pieces: Iterable[str]) -> Iterator[str]:
    """Clean the text in runs of whole lines, each of which begins with the line end before it."""
    held: list[str] = []
    for piece in pieces:
        if held and (end := piece.rfind("\n")) > 0:  # a text of one piece is not cut
            end -= piece[end - 1] == "\r"
            yield clean_document("".join([*held, piece[:end]]))
            held, piece = [], piece[end:]
        held.append(piece)
    yield clean_document("".join(held))
