"""What follows from a history's items alone, whatever was decided about them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from ctxkeep.common.commands.description import CallDescription
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.size import size
from ctxkeep.conversation.decisions import Abridgement, Repeat
from ctxkeep.conversation.items import TEXT_PARTS, Item, Part, Piece
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.policy.files import Files
from ctxkeep.conversation.policy.names import names_in
from ctxkeep.conversation.policy.repeats import LEAST_HIDDEN, Lines
from ctxkeep.conversation.render import catalogue
from ctxkeep.conversation.tool_rules import FETCH_TOOLS, is_ours, is_pinned

LEAST_GAIN = 20  # bytes that a fold must save
SHORTEST_ARGUMENTS = 160  # shorter ones say what a call did at little cost


class Foldable(NamedTuple):
    """What never changes of a piece that is worth folding."""

    position: int
    step: int
    size: int
    stub_size: int  # without names
    files: tuple[str, ...]  # the names of those that it is about
    is_fetched: bool  # by one of our tools
    is_file: bool  # it is the text of those files


class Facts:
    """Works each fact out once, for a log that only grows.

    `foldable` lists the parts that the host can replace. `digests` has those that are at hand.
    """

    def __init__(
        self,
        log: Log,
        settings: Settings,
        foldable: Collection[Part],
        scope: str,
        digests: Mapping[int, str],
    ) -> None:
        self.log, self.settings, self.foldable = log, settings, foldable
        self.scope, self.digests = scope, digests
        self.calls: dict[int, CallDescription] = {}  # by identity
        self.calls_by_key: dict[str, int] = {}  # their identities
        self.pinned: set[int] = set()
        self.files = Files(settings.verbatim_tools)
        self.pieces: dict[Piece, Foldable] = {}  # in order
        self.sources: list[Piece] = []  # all that a later result could refer to, in order
        self.own_sizes = [0]  # the sum of `own_size` over so many items
        self.compacted = 0  # how many of the first items the provider ignores
        self.lines = cache(self._lines)
        self.hidden_bytes = cache(self._hidden_bytes)
        self.names_in = cache(_names_in)
        self.call_name = cache(lambda identity: catalogue.call_name(log[identity]))
        self._known = 0  # items

    def follow(self) -> None:
        """Take in the items that the log has gained."""
        for position in range(self._known, len(self.log.items)):
            self._add(self.log.items[position], position)
            self.compacted = position if self.log.items[position].compacted else self.compacted
        self._known = len(self.log.items)

    def may_change(self, item: Item, part: Part) -> bool:
        """Whether the host and the item allow another text in place of this part."""
        return part in self.foldable and part not in item.fixed and item.identity not in self.pinned

    @staticmethod
    def own_size(item: Item) -> int:
        """The bytes that an item would take without ctxkeep, when nothing would be fetched."""
        return 0 if is_ours(item.tool, FETCH_TOOLS) else item.whole_size

    def _add(self, item: Item, position: int) -> None:
        step = self.log.steps[position]
        self.own_sizes.append(self.own_sizes[-1] + self.own_size(item))
        if item.kind == "tool":
            call = self.calls[item.identity] = item.describe()
            self.calls_by_key[item.key] = item.identity
            self.files.add_call(item, call, step)
            if is_pinned(call, item.text, self.settings):
                self.pinned.add(item.identity)
            for part in TEXT_PARTS["tool"] if item.number else ():
                if len(item.part(part)) >= LEAST_HIDDEN:
                    self.sources.append((item.identity, part))
        elif item.kind != "thinking":
            self.files.mention(item.text, step)
        for part in self._foldable_parts(item):
            stub = size(catalogue.stub(item, part, self.settings.language))
            if (length := item.part_size(part)) - stub >= LEAST_GAIN:
                piece, is_fetched = (item.identity, part), is_ours(item.tool, FETCH_TOOLS)
                is_file = part == "result" and self.files.is_read(item.identity)
                self.pieces[piece] = Foldable(
                    position, step, length, stub, self.files.names(piece), is_fetched, is_file
                )

    def _foldable_parts(self, item: Item) -> Iterator[Part]:
        parts: tuple[Part, ...] = (*TEXT_PARTS[item.kind], "media") if item.number else ("result",)
        for part in parts:
            if part == "arguments" and (
                size(item.arguments) < SHORTEST_ARGUMENTS or not item.parsed_arguments()
            ):
                continue
            if self.may_change(item, part) and not (part == "thinking" and item.signed):
                yield part

    def _hidden_bytes(self, identity: int, how: Abridgement) -> Counter[Piece]:
        """For each source of a result's references, the bytes that they stand for."""
        lines, hidden = self.log[identity].text.split("\n"), Counter[Piece]()
        for repeat in how.repeats:
            hidden[repeat.source, repeat.part] += size("\n".join(lines[repeat.start : repeat.stop]))
        return hidden

    def _lines(self, piece: Piece, hidden: tuple[Repeat, ...]) -> Lines:
        return Lines(self.log[piece[0]].readable(piece[1]), hidden)


def _names_in(text: str) -> frozenset[str]:
    return frozenset(name.text for name in names_in(text))
