"""From raw output to the reply: clean it, and if it is long, store and digest it.

The exec worker does this for its commands, and the client for output that something else produced.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from ctxkeep.common.deadline import STORE_IDLE_TIMEOUT, Deadline
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.output.decoder import OutputDecoder, code_pages
from ctxkeep.common.output.reply import (
    STORED,
    STORED_FOR_PEOPLE,
    STORED_WHOLE,
    Unmasked,
    digest_of,
    join_lines,
    not_stored,
)
from ctxkeep.common.output.upload import HOSTS_SHOW, Destination, Label, Upload
from ctxkeep.common.text.clean import Cleaner
from ctxkeep.common.text.size import PIECE, head, pieces, size
from ctxkeep.common.wire.exec import Result
from ctxkeep.common.wire.index import DigestRecord

SHORT = 5000  # characters that come back whole


class Capture:
    """Takes output in pieces, up to `cap` bytes once it is clean, and makes the reply.

    `destination` is called only once the output turns out to be long.
    """

    def __init__(
        self, destination: Callable[[], Destination], label: Label, cap: float = math.inf
    ) -> None:
        self.capped = False
        self._destination, self._label, self._room = destination, label, cap
        self._cleaner = Cleaner()
        self._short = ""
        self._upload: Upload | None = None
        self._unmasked = Unmasked(0)

    @property
    def is_long(self) -> bool:
        return self._upload is not None

    def write(self, text: str, *, last: bool = False) -> None:
        text = self._cleaner.feed(text, last=last)
        self._room -= (length := size(text))
        if self._room < 0:
            text, self._room, self.capped = head(text, int(length + self._room)), 0, True
        if self._upload is None:
            text = self._short = self._short + text
            if len(text) <= SHORT:
                return
            self._upload = Upload(self._destination(), self._label)
            self._unmasked = Unmasked(self._upload.options.whole_chars)
        self._unmasked.add(text)
        self._upload.write(text, last=last)

    def reply(
        self, origin: Origin, footer: str, deadline: Deadline, unaided: int | None = HOSTS_SHOW
    ) -> Result:
        """The output, or its digest, and then the footer. Call this after the last write.

        Trouble with the store is reported in the text, not raised. `unaided` is how much of the
        output the host would have shown.
        """
        if (upload := self._upload) is None:
            return Result(join_lines(self._short, footer), origin.failed)
        language = upload.options.language
        deadline = deadline.unless_idle(STORE_IDLE_TIMEOUT)
        shorten = partial(
            digest_of, upload.spool.pieces, self._unmasked.text, origin, upload.destination
        )
        try:
            upload.send("output", deadline)
            stored = STORED_FOR_PEOPLE if upload.options.for_people else STORED
            end = join_lines(stored(language, lines=upload.spool.lines, ref=upload.ref), footer)
            made = shorten(len(end), upload.last_summary(deadline))
            if made.whole:
                end = join_lines(STORED_WHOLE(language, ref=upload.ref), footer)
            text = join_lines(made.text, end)
            kept = None if made.whole else text
            upload.commit(deadline, DigestRecord(len(text), made.kind, unaided, made.summary, kept))
            return Result(text, origin.failed, truncated=not made.whole, ref=upload.ref)
        except BadInput:  # the caller's ref is taken
            raise
        except Error as error:
            made = shorten(len(end := join_lines(not_stored(error, language), footer)))
            return Result(join_lines(made.text, end), origin.failed, truncated=not made.whole)
        finally:
            upload.close()

    def summary_of_short(self, origin: Origin, earlier: bytes) -> bytes:
        """What short output leaves for the next run to compare with, given what the last left."""
        return digest_of(
            lambda: [self._short], None, origin, self._destination(), 0, earlier
        ).summary

    def store_short(self, deadline: Deadline) -> str | None:
        """Store short output too, for a reply that may never be read. Returns its ref."""
        if self._upload is None and self._short:
            with suppress(Error):
                upload = Upload(self._destination(), self._label._replace(key=None))
                return upload.store(self._short, "output", deadline).ref
        return None


def capture_whole(
    output: str | BinaryIO,
    failed: bool,
    destination: Callable[[], Destination],
    label: Label,
    deadline: Deadline,
    unaided: int | None = None,
) -> Result:
    """The reply for output that is at hand, as text or as a command's bytes in a file.

    The label's title names the tool or the command that made it.
    """
    capture, footer = Capture(destination, label), ""
    if isinstance(output, str):
        for piece in pieces(output):
            deadline.check("reading the text")
            capture.write(piece)
        capture.write("", last=True)
    else:
        options = destination().options
        decoder = OutputDecoder(capture, code_pages(options.encoding))
        while data := output.read(PIECE):
            deadline.check("reading the text")
            decoder.add(data)
        decoder.finish()
        footer = decoder.take_remark(options.language)
    return capture.reply(Origin(label.title, failed), footer, deadline, unaided)
