"""The one way into the store: clean text is masked, spooled, sent in batches and committed."""

import hashlib
import os
from typing import NamedTuple

from ctxkeep.common.deadline import Limit
from ctxkeep.common.output.spool import Spool
from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.text.mask import Masker, mask
from ctxkeep.common.transport.caller import Call, Caller
from ctxkeep.common.wire.index import Append, Block, Commit, Kind, Stored, Style

PIECE = 1 << 20  # characters worked on between looks at the deadline
_BATCH = 128  # blocks in a request; fewer if they compress badly
_BATCH_BYTES = 4 << 20
_TITLE = 300


class Label(NamedTuple):
    title: str
    origin: str = ""
    key: bytes | None = None  # it takes the place of the source with the same key
    ref: str | None = None  # chosen at random unless given


def title_key(title: str) -> bytes:
    return hashlib.sha256(title.encode()).digest()


class Upload:
    def __init__(self, caller: Caller, project: str, label: Label, style: Style) -> None:
        self.ref = label.ref or os.urandom(6).hex()
        self.spool = Spool(caller.folder.path)
        self._caller, self._project, self._label, self._style = caller, project, label, style
        self._masker = Masker(style.secrets) if style.mask else None
        self._in_flight: Call | None = None

    def write(self, text: str, *, last: bool) -> None:
        self.spool.write(self._masker.feed(text, last=last) if self._masker else text, last=last)

    def send(self, kind: Kind, limit: Limit) -> None:
        """Returns while the last batch is still being written."""
        batch: list[Block] = []
        size = 0
        for block in self.spool.blocks():
            if len(batch) == _BATCH or size > _BATCH_BYTES:
                self._caller.call(Append(self._project, self.ref, kind, batch), type(None), limit)
                batch, size = [], 0
            batch.append(block)
            size += len(block.data)
        self._in_flight = self._caller.begin(Append(self._project, self.ref, kind, batch), limit)

    def commit(self, limit: Limit, shown: int | None = None) -> Stored:
        assert self._in_flight
        self._in_flight.result(type(None), limit)
        label, spool = self._label, self.spool
        title, origin = self._presentable(label.title), self._presentable(label.origin)
        commit = Commit(
            self._project, self.ref, title, origin, label.key, spool.chars, spool.lines, shown
        )
        return self._caller.call(commit, Stored, limit)

    def store(self, text: str, kind: Kind, limit: Limit) -> Stored:
        """All three steps, for clean text that is at hand."""
        try:
            for start in range(0, len(text), PIECE):
                limit.check("reading the text")
                self.write(text[start : start + PIECE], last=start + PIECE >= len(text))
            self.send(kind, limit)
            return self.commit(limit)
        finally:
            self.spool.close()

    def _presentable(self, title: str) -> str:
        """Masked, on one line, and of bounded length."""
        title = clean_document(title)
        title = " ".join((mask(title, self._style.secrets) if self._masker else title).split())
        return title if len(title) <= _TITLE else title[: _TITLE - 1] + "…"
