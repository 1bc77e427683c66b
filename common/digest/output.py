"""The value that each kind of digest is given."""

from dataclasses import dataclass
from functools import cached_property

from ctxkeep.common.commands.description import CallDescription, describe_command
from ctxkeep.common.commands.intent import Intent
from ctxkeep.common.digest.lines import complaints, templates
from ctxkeep.common.digest.lines.reader import Line, LineReader
from ctxkeep.common.digest.maps import json_values
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.digest.plain_cut import Edges
from ctxkeep.common.digest.runs import problems, trimming

BESIDE_TRIMMED = 80  # characters, for the comparison with the last run


@dataclass
class LongOutput:
    """Output that may be too long to show, and the room that there is for its digest."""

    reader: LineReader
    edges: Edges
    origin: Origin
    room: int  # characters
    limit: int  # characters that a map may take in order to name everything
    language: str
    earlier: bytes | None = None  # the summary of the command's last complete run
    new: frozenset[int] = frozenset()  # the lines of failures that the last run did not have

    @property
    def fits(self) -> bool:
        """Whether it is short enough to be shown whole."""
        return self.edges.total <= self.limit

    @cached_property
    def call(self) -> CallDescription:
        return describe_command(self.origin.command)

    @property
    def intent(self) -> Intent:
        return self.call.intent

    @property
    def asked_for(self) -> bool:
        """Whether the command was run only to see it."""
        return self.intent in (Intent.SELECT, Intent.SHOW)

    @cached_property
    def document(self) -> json_values.Document | None:
        return json_values.parse(self.reader, self.edges.head)

    @cached_property
    def problems(self) -> problems.Problems:
        return problems.read(self.reader)

    @cached_property
    def census(self) -> templates.Census:
        return templates.census(self.reader)

    @cached_property
    def trimmed(self) -> trimming.Trimmed | None:
        return trimming.trim(self.reader, self.limit - BESIDE_TRIMMED, self.language)

    @cached_property
    def complaints(self) -> list[Line]:
        return complaints.find(self.reader, self.call.programs, failed=self.origin.failed)
