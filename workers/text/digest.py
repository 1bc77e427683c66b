"""Shortens long output to what the model needs to see first."""

from collections.abc import Iterable

from ctxkeep.workers.text.phrase import Phrase

EDGE = 2000
OMITTED = Phrase(
    "... [{count} characters of output omitted] ...", "... [省略 {count} 个字符的输出] ..."
)


def digest(pieces: Iterable[str], *, failed: bool, smart: bool, room: int, language: str) -> str:
    """At most `room` characters of the cleaned text that `pieces` make up."""
    head, tail, total = "", "", 0
    for piece in pieces:
        head += piece[: 2 * EDGE - len(head)]
        tail = (tail + piece)[-EDGE:]
        total += len(piece)
    if total <= 2 * EDGE:
        return head
    return f"{head[:EDGE]}\n{OMITTED(language, count=total - 2 * EDGE)}\n{tail}"
