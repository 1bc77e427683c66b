"""The one way into the store: clean text is masked, spooled, sent in batches and committed."""

import hashlib
import os
import time
from contextlib import closing
from typing import NamedTuple

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.output.spool import Position, Spool
from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.text.size import pieces
from ctxkeep.common.transport.call import Call
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire import envelope
from ctxkeep.common.wire.exec import OutputOptions
from ctxkeep.common.wire.index import (
    Abandon,
    Append,
    Block,
    Commit,
    DigestRecord,
    FileStamp,
    GetLastRun,
    LastRun,
    Stored,
    TextKind,
)

HOSTS_SHOW = 30_000  # characters of a command's output: about where hosts cut it themselves
_TITLE = 300
_GRACE = 60.0  # seconds


class Destination(NamedTuple):
    """Where text is stored, and how it is masked and shortened on the way."""

    caller: Caller
    project: str
    options: OutputOptions


class Label(NamedTuple):
    """What a stored text is called."""

    title: str
    origin: str = ""
    key: bytes | None = None  # it takes the place of the source with the same key
    ref: str | None = None  # chosen at random unless given
    ref_is_hash: bool = False  # of the text before it was masked
    unlisted: bool = False  # it is a conversation's, and not the project's
    stamp: FileStamp | None = None


def run_key(project: str, folder: bytes, command: str) -> bytes:
    """The key by which a run follows an earlier one of the same command in the same folder."""
    return hashlib.sha256(envelope.encode((project, os.path.realpath(folder), command))).digest()


def title_key(title: str) -> bytes:
    """The key by which a document replaces an earlier one with the same title."""
    return hashlib.sha256(title.encode()).digest()


def presentable(title: str, options: OutputOptions) -> str:
    """A title as it is stored: masked, on one line, and of bounded length."""
    from ctxkeep.common.masking.masker import mask

    title = title and clean_document(title)
    title = " ".join((mask(title, options.secrets) if options.mask and title else title).split())
    return title if len(title) <= _TITLE else title[: _TITLE - 1] + "…"


class Upload:
    """One text on its way into the store: `write`, `send` and `commit` it, and always `close`."""

    def __init__(self, destination: Destination, label: Label) -> None:
        from ctxkeep.common.masking.masker import Masker  # short output needs none

        caller, project, options = destination
        self.ref = label.ref or os.urandom(6).hex()
        self.spool = Spool(caller.folder.path)
        self.destination, self.options = destination, options
        self._caller, self._project, self._label = caller, project, label
        self._masker = Masker(options.secrets) if options.mask else None
        self._id = os.urandom(16)
        self._in_flight: Call | None = None
        self._uncommitted = False  # the store may hold blocks that no ref leads to

    def write(self, text: str, *, last: bool) -> None:
        self.spool.write(self.masked(text, last=last), seal=last)

    def write_all(self, text: str, deadline: Deadline) -> None:
        """Write a whole text that is at hand."""
        for piece in pieces(text):
            deadline.check("reading the text")
            self.write(piece, last=False)
        self.write("", last=True)

    def masked(self, text: str, *, last: bool) -> str:
        """Pass the next piece through the masker, and return what comes out."""
        return self._masker.feed(text, last=last) if self._masker else text

    def send(self, kind: TextKind, deadline: Deadline) -> None:
        """Send the blocks to the index worker. Returns while the last batch is being written."""
        for batch in self.spool.batches():
            self._append(kind, batch, deadline)

    def commit(self, deadline: Deadline, digest: DigestRecord | None = None) -> Stored:
        """Make the text a stored source. `digest` tells what the model gets in its place."""
        request = self._commit_request(self.spool.hash.digest(), self.spool.position, digest)
        return self._commit(request, deadline)

    def requests(self, kind: TextKind, deadline: Deadline) -> tuple[Append, Commit]:
        """In the place of `send` and `commit`, for a small text that is sent along with others."""
        append = self._append_request(kind, list(self.spool.blocks()), deadline)
        return append, self._commit_request(self.spool.hash.digest(), self.spool.position, None)

    def last_summary(self, deadline: Deadline) -> bytes | None:
        """What the digest of this command's last run left for comparison, if it had one."""
        if not (key := self._label.key):
            return None
        return self._caller.call(GetLastRun(self._project, key), LastRun, deadline).summary or None

    def begin_growing(self, deadline: Deadline) -> None:
        """Store an empty text under the ref, to which `Extend` requests can add."""
        self._append("output", [], deadline)
        digest = DigestRecord(0, "job", 0)
        self._commit(self._commit_request(None, Position(), digest), deadline)

    def store(self, text: str, kind: TextKind, deadline: Deadline) -> Stored:
        """Write, send, commit and close clean text that is at hand."""
        with closing(self):
            self.write_all(text, deadline)
            self.send(kind, deadline)
            return self.commit(deadline)

    def close(self) -> None:
        """Free the spool, and have the store drop what it was sent but not told to keep."""
        self.spool.close()
        if self._uncommitted:
            self._caller.notify(Abandon(self._id), Deadline.after(_GRACE))

    def _append(self, kind: TextKind, blocks: list[Block], deadline: Deadline) -> None:
        self._await_append(deadline)
        self._uncommitted = True
        self._in_flight = self._caller.begin(self._append_request(kind, blocks, deadline), deadline)

    def _append_request(self, kind: TextKind, blocks: list[Block], deadline: Deadline) -> Append:
        expires = time.time() + deadline.left + _GRACE
        return Append(self._project, self._id, kind, os.getpid(), expires, blocks)

    def _await_append(self, deadline: Deadline) -> None:
        call, self._in_flight = self._in_flight, None
        if call:
            call.result(type(None), deadline)

    def _commit(self, request: Commit, deadline: Deadline) -> Stored:
        self._await_append(deadline)
        stored = self._caller.call(request, Stored, deadline)
        self._uncommitted = False
        return stored

    def _commit_request(
        self, hash: bytes | None, size: Position, digest: DigestRecord | None
    ) -> Commit:
        label = self._label
        origin = presentable(label.origin, self.options)
        return Commit(
            project=self._project,
            upload=self._id,
            ref=self.ref,
            title=presentable(label.title, self.options),
            origin=origin,
            key=label.key,
            hash=hash,
            chars=size.chars,
            lines=size.lines,
            digest=digest,
            ref_is_hash=label.ref_is_hash,
            unlisted=label.unlisted,
            stamp=label.stamp if origin == label.origin else None,
        )
