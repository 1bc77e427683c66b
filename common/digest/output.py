"""The value that each kind of digest is given."""

from typing import NamedTuple

from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.digest.plain_cut import Edges
from ctxkeep.common.digest.transcript import Transcript


class LongOutput(NamedTuple):
    """Output that is too long to show, and the room that there is for its digest."""

    transcript: Transcript
    edges: Edges
    origin: Origin
    room: int  # characters
    language: str

    @property
    def spare(self) -> int:
        """The room that the plain cut leaves for lines after it."""
        return self.room - len(self.after_cut(""))

    def after_cut(self, lines: str) -> str:
        """The plain cut, with these lines after it."""
        cut = self.edges.cut(self.language)
        return cut + ("" if cut.endswith("\n") else "\n") + lines
