"""The value that each kind of digest is given."""

from dataclasses import dataclass
from functools import cached_property

from ctxkeep.common.digest.lines import templates
from ctxkeep.common.digest.lines.reader import LineReader
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.digest.plain_cut import Edges
from ctxkeep.common.digest.runs import problems


@dataclass
class LongOutput:
    """Output that may be too long to show, and the room that there is for its digest."""

    reader: LineReader
    edges: Edges
    origin: Origin
    room: int  # characters
    limit: int  # characters that a map may take in order to name everything
    language: str
    new: frozenset[int] = frozenset()  # the lines of failures that the last run did not have

    @cached_property
    def problems(self) -> problems.Problems:
        return problems.read(self.reader)

    @cached_property
    def census(self) -> templates.Census:
        return templates.census(self.reader)
