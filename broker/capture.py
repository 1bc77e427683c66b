"""From raw output to the reply: clean, and if it is long, mask, store and digest.

The exec worker does this for its commands, and the client for output that something else produced.
"""

from collections.abc import Callable
from typing import NamedTuple

from ctxkeep.broker.caller import Caller
from ctxkeep.broker.errors import Error
from ctxkeep.broker.limit import Limit
from ctxkeep.broker.requests import Commit, Result, Stored, Style
from ctxkeep.broker.spool import Spool, new_ref
from ctxkeep.workers.text.clean import Cleaner, clean_document
from ctxkeep.workers.text.digest import digest
from ctxkeep.workers.text.mask import Masker, mask
from ctxkeep.workers.text.phrase import Phrase

SHORT = 5000  # characters that come back whole
LONGEST_REPLY = 4500
PATIENCE = 3.0  # seconds that a result waits for one answer from the store
_ROOM = 4100  # what the footer always leaves for the digest
_TITLE = 300

STORED = Phrase(
    "[All {lines} lines are stored as ref {ref}: use ctx_search or ctx_read for the rest.]",
    "[全部 {lines} 行已保存，ref 为 {ref}：其余内容请用 ctx_search 或 ctx_read 查看。]",
)
NOT_STORED = Phrase("[The full output was not stored: {why}]", "[完整输出未能保存：{why}]")


class Label(NamedTuple):
    project: str
    title: str
    origin: str
    key: bytes | None = None
    ref: str | None = None  # chosen at random unless given


def presentable(title: str, style: Style) -> str:
    """A title or an origin as it may be stored: masked, on one line, and of bounded length."""
    title = clean_document(title)
    title = " ".join((mask(title, style.secrets) if style.mask else title).split())
    return title if len(title) <= _TITLE else title[: _TITLE - 1] + "…"


class Capture:
    """`secrets` adds to those in `style`; it is only called for long output."""

    def __init__(
        self, caller: Caller, style: Style, secrets: Callable[[], list[str]] = list
    ) -> None:
        self._caller, self._style, self._secrets = caller, style, secrets
        self._cleaner = Cleaner()
        self._short = ""
        self._spool: Spool | None = None
        self._masker: Masker | None = None

    def write(self, text: str, *, last: bool = False) -> None:
        text = self._cleaner.feed(text) + (self._cleaner.finish() if last else "")
        if self._spool is None:
            text = self._short = self._short + text
            if len(text) <= SHORT:
                return
            self._spool = Spool(self._caller.folder.path)
            if self._style.mask:
                self._style.secrets += self._secrets()
                self._masker = Masker(self._style.secrets)
        self._spool.write(self._masker.feed(text, last=last) if self._masker else text, last=last)

    def reply(self, label: Label, *, failed: bool, footer: str, limit: Limit) -> Result:
        """Call after the last write. Trouble with the store is reported in the text, not raised."""
        if (spool := self._spool) is None:
            return Result(_join(self._short, footer), failed)
        style, ref = self._style, label.ref or new_ref()

        def patience() -> Limit:
            return limit.at_most(PATIENCE)

        def shorten(notice: str) -> str:
            end = _join(notice, footer)
            room = LONGEST_REPLY - len(end) - 1
            pieces = spool.pieces()
            body = digest(
                pieces, failed=failed, smart=style.smart, room=room, language=style.language
            )
            return _join(body, end)

        try:
            written = spool.upload(self._caller, label.project, ref, "output", patience)
            text = shorten(STORED(style.language, lines=spool.lines, ref=ref))
            written()
            title, origin = presentable(label.title, style), presentable(label.origin, style)
            commit = Commit(
                label.project, ref, title, origin, label.key, spool.chars, spool.lines, len(text)
            )
            self._caller.call(commit, Stored, patience())
            return Result(text, failed, truncated=True, ref=ref)
        except Error as error:
            why = str(error)[: LONGEST_REPLY - _ROOM - len(footer) - len(NOT_STORED.en)]
            return Result(shorten(NOT_STORED(style.language, why=why)), failed, truncated=True)
        finally:
            spool.close()


def _join(text: str, line: str) -> str:
    return f"{text}\n{line}" if text and line and not text.endswith("\n") else text + line
