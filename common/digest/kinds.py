"""Shortens long output, by the first kind of digest that recognises it.

A kind is a function in a file of its own. It takes a `LongOutput`, and returns the digest or None.
Output that no kind recognises gets the plain cut.
"""

from collections import deque
from collections.abc import Callable, Iterable

from ctxkeep.common.digest import failure, hidden_failure, json_document
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.plain_cut import Edges
from ctxkeep.common.digest.transcript import Transcript

KINDS: tuple[Callable[[LongOutput], str | None], ...] = (
    json_document.digest,
    failure.digest,
    hidden_failure.digest,
)


def digest(pieces: Iterable[str], origin: Origin, *, smart: bool, room: int, language: str) -> str:
    """At most `room` (4,100 or more) characters of the cleaned text that `pieces` make up."""
    edges = Edges()
    if not smart:
        deque(edges.watch(pieces), maxlen=0)
        return edges.cut(language)
    output = LongOutput(Transcript(edges.watch(pieces)), edges, origin, room, language)
    for kind in () if edges.whole else KINDS:
        if text := kind(output):
            return text
    return edges.cut(language)
