"""From raw output to the reply: clean it, and if it is long, store and digest it.

The exec worker does this for its commands, and the client for output that something else produced.
"""

from collections.abc import Callable

from ctxkeep.common.deadline import STORE_IDLE_TIMEOUT, Deadline
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.output.upload import PIECE, Destination, Label, Upload
from ctxkeep.common.text.clean import Cleaner
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.exec import Result

SHORT = 5000  # characters that come back whole
LONGEST_REPLY = 4500
_ROOM = 4100  # what the footer always leaves for the digest

STORED = Phrase(
    "[All {lines} lines are stored as ref {ref}: use ctx_search or ctx_read for the rest.]",
    "[全部 {lines} 行已保存，ref 为 {ref}：其余内容请用 ctx_search 或 ctx_read 查看。]",
)
NOT_STORED = Phrase("[The full output was not stored: {why}]", "[完整输出未能保存：{why}]")


class Capture:
    """Takes output in pieces, and makes the reply for the model.

    `destination` is called only once the output turns out to be long.
    """

    def __init__(self, destination: Callable[[], Destination], label: Label) -> None:
        self._destination, self._label = destination, label
        self._cleaner = Cleaner()
        self._short = ""
        self._upload: Upload | None = None

    def write(self, text: str, *, last: bool = False) -> None:
        text = self._cleaner.feed(text) + (self._cleaner.finish() if last else "")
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
        failed = origin.failed
        if (upload := self._upload) is None:
            return Result(_join(self._short, footer), failed)
        from ctxkeep.common.digest.kinds import digest

        smart, language = upload.options.smart, upload.options.language
        deadline = deadline._replace(idle_timeout=STORE_IDLE_TIMEOUT)

        def shorten(notice: str) -> str:
            end, pieces = _join(notice, footer), upload.spool.pieces()
            room = LONGEST_REPLY - len(end) - 1
            return _join(digest(pieces, origin, smart=smart, room=room, language=language), end)

        try:
            upload.send("output", deadline)
            text = shorten(STORED(language, lines=upload.spool.lines, ref=upload.ref))
            upload.commit(deadline, digest=text)
            return Result(text, failed, truncated=True, ref=upload.ref)
        except BadInput:  # the caller's ref is taken
            raise
        except Error as error:
            why = str(error)[: LONGEST_REPLY - _ROOM - len(footer) - len(NOT_STORED.en)]
            return Result(shorten(NOT_STORED(language, why=why)), failed, truncated=True)
        finally:
            upload.close()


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


def _join(text: str, line: str) -> str:
    return f"{text}\n{line}" if text and line and not text.endswith("\n") else text + line
