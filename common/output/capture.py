"""From raw output to the reply: clean it, and if it is long, store and digest it.

The exec worker does this for its commands, and the client for output that something else produced.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ctxkeep.common.deadline import STORE_IDLE_TIMEOUT, Deadline
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.output.reply import STORED, join_lines, not_stored, shortened
from ctxkeep.common.output.upload import PIECE, Destination, Label, Upload
from ctxkeep.common.text.clean import Cleaner
from ctxkeep.common.text.size import head, size
from ctxkeep.common.wire.exec import Result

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

    def write(self, text: str, *, last: bool = False) -> None:
        text = self._cleaner.feed(text) + (self._cleaner.finish() if last else "")
        self._room -= (length := size(text))
        if self._room < 0:
            text, self._room, self.capped = head(text, int(length + self._room)), 0, True
        if self._upload is None:
            text = self._short = self._short + text
            if len(text) <= SHORT:
                return
            self._upload = Upload(self._destination(), self._label)
        self._upload.write(text, last=last)

    def reply(self, origin: Origin, footer: str, deadline: Deadline) -> Result:
        """The output, or its digest, and then the footer. Call this after the last write.

        Trouble with the store is reported in the text, not raised.
        """
        if (upload := self._upload) is None:
            return Result(join_lines(self._short, footer), origin.failed)
        language = upload.options.language
        deadline = deadline._replace(idle_timeout=STORE_IDLE_TIMEOUT)
        shorten = partial(shortened, upload.spool.pieces, origin, upload.options)
        try:
            upload.send("output", deadline)
            notice = STORED(language, lines=upload.spool.lines, ref=upload.ref)
            upload.commit(deadline, digest=(text := shorten(join_lines(notice, footer))))
            return Result(text, origin.failed, truncated=True, ref=upload.ref)
        except BadInput:  # the caller's ref is taken
            raise
        except Error as error:
            text = shorten(join_lines(not_stored(error, language), footer))
            return Result(text, origin.failed, truncated=True)
        finally:
            upload.close()

    def store_short(self, deadline: Deadline) -> str | None:
        """Store short output too, for a reply that may never be read. Returns its ref."""
        if self._upload is None and self._short:
            with suppress(Error):
                upload = Upload(self._destination(), self._label._replace(key=None))
                return upload.store(self._short, "output", deadline).ref
        return None


def capture_text(
    text: str,
    failed: bool,
    destination: Callable[[], Destination],
    label: Label,
    deadline: Deadline,
) -> Result:
    """The reply for output that is all at hand. The label's title names the tool that made it."""
    capture = Capture(destination, label)
    for start in range(0, len(text), PIECE):
        deadline.check("reading the text")
        capture.write(text[start : start + PIECE])
    capture.write("", last=True)
    return capture.reply(Origin(label.title, failed), "", deadline)
