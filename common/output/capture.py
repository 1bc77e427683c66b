"""From raw output to the reply: clean it, and if it is long, store and digest it.

The exec worker does this for its commands, and the client for output that something else produced.
"""

from collections.abc import Callable

from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import Error
from ctxkeep.common.output.upload import Upload
from ctxkeep.common.text.clean import Cleaner
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.index import Result, Style

SHORT = 5000  # characters that come back whole
LONGEST_REPLY = 4500
PATIENCE = 3.0  # seconds that a result waits for a store that shows no sign of working
_ROOM = 4100  # what the footer always leaves for the digest

STORED = Phrase(
    "[All {lines} lines are stored as ref {ref}: use ctx_search or ctx_read for the rest.]",
    "[全部 {lines} 行已保存，ref 为 {ref}：其余内容请用 ctx_search 或 ctx_read 查看。]",
)
NOT_STORED = Phrase("[The full output was not stored: {why}]", "[完整输出未能保存：{why}]")


class Capture:
    """`start_upload` is called only once the output turns out to be long."""

    def __init__(self, style: Style, start_upload: Callable[[], Upload]) -> None:
        self._style, self._start_upload = style, start_upload
        self._cleaner = Cleaner()
        self._short = ""
        self._upload: Upload | None = None

    def write(self, text: str, *, last: bool = False) -> None:
        text = self._cleaner.feed(text) + (self._cleaner.finish() if last else "")
        if self._upload is None:
            text = self._short = self._short + text
            if len(text) <= SHORT:
                return
            self._upload = self._start_upload()
        self._upload.write(text, last=last)

    def reply(self, *, failed: bool, footer: str, limit: Limit) -> Result:
        """Call after the last write. Trouble with the store is reported in the text, not raised."""
        if (upload := self._upload) is None:
            return Result(_join(self._short, footer), failed)
        from ctxkeep.common.digest.kinds import digest

        smart, language = self._style.smart, self._style.language
        limit = limit._replace(patience=PATIENCE)

        def shorten(notice: str) -> str:
            end, pieces = _join(notice, footer), upload.spool.pieces()
            room = LONGEST_REPLY - len(end) - 1
            return _join(
                digest(pieces, failed=failed, smart=smart, room=room, language=language), end
            )

        try:
            upload.send("output", limit)
            text = shorten(STORED(language, lines=upload.spool.lines, ref=upload.ref))
            upload.commit(limit, shown=len(text))
            return Result(text, failed, truncated=True, ref=upload.ref)
        except Error as error:
            why = str(error)[: LONGEST_REPLY - _ROOM - len(footer) - len(NOT_STORED.en)]
            return Result(shorten(NOT_STORED(language, why=why)), failed, truncated=True)
        finally:
            upload.spool.close()


def _join(text: str, line: str) -> str:
    return f"{text}\n{line}" if text and line and not text.endswith("\n") else text + line
