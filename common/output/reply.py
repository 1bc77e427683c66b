"""Puts the reply for long output together: its digest, where the rest is, and how it ended."""

from collections.abc import Callable, Iterable

from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.errors import Error
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.exec import OutputOptions

LONGEST_REPLY = 4500
_LONGEST_REASON = 160

STORED = Phrase(
    "[All {lines} lines are stored as ref {ref}: use ctx_search or ctx_read for the rest.]",
    "[全部 {lines} 行已保存，ref 为 {ref}：其余内容请用 ctx_search 或 ctx_read 查看。]",
)
NOT_STORED = Phrase("[The full output was not stored: {why}]", "[完整输出未能保存：{why}]")


def shortened(
    pieces: Callable[[], Iterable[str]], origin: Origin, options: OutputOptions, end: str
) -> str:
    """The digest of the text that `pieces` gives, and then the lines `end`."""
    from ctxkeep.common.digest.kinds import digest

    room, language = LONGEST_REPLY - len(end) - 1, options.language
    try:
        text = digest(pieces(), origin, smart=options.smart, room=room, language=language)
    except Exception:  # a fault in a digest must not cost a finished command its result
        text = digest(pieces(), origin, smart=False, room=room, language=language)
    return join_lines(text, end)


def not_stored(error: Error, language: str) -> str:
    """The line that says why output was not stored. The cause is at the end of a long reason."""
    why, half = str(error), _LONGEST_REASON // 2
    return NOT_STORED(language, why=why if len(why) <= 2 * half else f"{why[:half]}…{why[-half:]}")


def join_lines(*parts: str) -> str:
    """The parts that are not empty, each starting on a new line."""
    text = ""
    for part in filter(None, parts):
        text += part if not text or text.endswith("\n") else f"\n{part}"
    return text
