"""What the policy needs to know of a view: what could fold, what repeats, which names are kept."""

from collections.abc import Iterator
from functools import partial

from ctxkeep.common.settings import Settings
from ctxkeep.common.text.size import size
from ctxkeep.conversation.decisions import Abridgement, Folds, Spans
from ctxkeep.conversation.items import TEXT_PARTS, Item, Part, Piece
from ctxkeep.conversation.policy import folding, names
from ctxkeep.conversation.policy.files import Files
from ctxkeep.conversation.policy.folding import Candidate
from ctxkeep.conversation.policy.repeats import LONGEST_TEXT, LineIndex
from ctxkeep.conversation.render import catalogue
from ctxkeep.conversation.render.references import with_paths_once
from ctxkeep.conversation.tool_rules import FETCH_TOOLS, is_ours
from ctxkeep.conversation.view import View

LEAST_GAIN, LEAST_PATHS_GAIN = 20, 300
SHORTEST_ARGUMENTS = 160  # shorter ones say what a call did at little cost
RESERVE = "thinking", "media"  # parts that fold only for the budget
NAMES_SHARE = 0.04  # of a text, the usual size of the names that its stub keeps


class Survey:
    """Follows one view, and works only on what is new in it."""

    def __init__(self, view: View, settings: Settings) -> None:
        self.view, self._language = view, settings.language
        self._files = Files(settings.verbatim_tools)
        self._lines = LineIndex()
        self._stub_sizes: dict[Piece, int] = {}  # without names, of all that can ever fold
        self._open: dict[Piece, None] = {}  # those that fold for their price, and have not yet
        self._unindexed: dict[Piece, None] = {}
        self._names: set[str] = set()  # in text that stays in the request
        self._unnamed: list[str] = []  # such text, not yet searched
        self._items = self._changes = 0  # how many of each were taken in

    def abridgement(self, item: Item) -> Abridgement | None:
        """What a result of the latest step can leave out, if anything."""
        self._follow()
        self._index_before(item)
        repeats = self._lines.find(item.text, partial(self._files.may_refer, item.identity))
        searched = len(item.text) <= LONGEST_TEXT and not self._files.is_read(item.identity)
        shorter = "\n".join(with_paths_once(item.text.split("\n"))) if searched else item.text
        paths_once = len(item.text) - len(shorter) >= LEAST_PATHS_GAIN
        return Abridgement(repeats, paths_once) if repeats or paths_once else None

    def candidates(self, reserve: bool) -> list[Candidate]:
        """What may be folded, in order. With `reserve`, also what only the budget can claim."""
        self._follow()
        view = self.view
        pieces = [*(self._stub_sizes if reserve else self._open)]
        if "note" in view.foldable:
            pieces += [(anchor, "note") for anchor in view.notes]
        found = {piece: self._candidate(piece) for piece in pieces if self._may_fold(piece)}
        worthy = (c for piece, c in found.items() if c.gain >= LEAST_GAIN or self._refers(piece))
        return sorted(worthy, key=lambda candidate: candidate.position)

    def names(self, folds: Folds, room: float) -> dict[int, Spans]:
        """The names that each of these stubs is to keep, by its place, in `room` bytes in all.

        Each name is kept once.
        """
        for text in self._unnamed:
            self._names.update(name.text for name in names.names_in(text))
        self._unnamed.clear()
        known, kept = set(self._names), {}
        for place, piece in enumerate(folds):
            if piece in self._open:
                text = self.view.log[piece[0]].readable(piece[1])
                spans = names.to_keep(text, known)
                chosen = [text[start:end] for start, end in spans]
                if chosen and (room := room - size(catalogue.NAMES.en + " ".join(chosen))) >= 0:
                    kept[place] = spans
                    known.update(chosen)
        return kept

    def _follow(self) -> None:
        view = self.view
        for position in range(self._items, len(view.log.items)):
            self._add(view.log.items[position], view.log.steps[position])
        for piece in view.changes[self._changes :]:
            self._lines.remove(piece)
            if view.is_folded(piece):
                self._open.pop(piece, None)
                self._unnamed += [view.replaced[piece].text] if piece in view.replaced else []
            elif piece[1] == "result" and view.log[piece[0]].number:
                self._unindexed[piece] = None
        self._items, self._changes = len(view.log.items), len(view.changes)

    def _index_before(self, item: Item) -> None:
        """Index the lines that the request shows before this item's result."""
        view, log = self.view, self.view.log
        for piece in list(self._unindexed):
            identity, part = piece
            if log.position[identity] + (part == "result") > log.position[item.identity]:
                continue
            del self._unindexed[piece]
            if view.is_folded(piece):
                continue
            if part == "arguments":
                self._lines.add(piece, log[identity].readable(part))
            elif view.has_own_lines(identity):
                hidden = view.abridged.get(identity, Abridgement()).repeats
                self._lines.add(piece, log[identity].text, hidden)

    def _add(self, item: Item, step: int) -> None:
        if item.kind == "tool":
            self._files.add_call(item, item.describe(), step)
        elif item.kind != "thinking":
            self._files.mention(item.text, step)
        for part in self._foldable_parts(item):
            stub = size(catalogue.stub(item, part, self._language))
            if item.part_size(part) - stub >= LEAST_GAIN:
                self._stub_sizes[item.identity, part] = stub
                if part not in RESERVE and not self.view.is_folded((item.identity, part)):
                    self._open[item.identity, part] = None
        for part in TEXT_PARTS[item.kind] or ("reply",):
            piece = item.identity, part
            if item.kind == "tool" and item.number:
                self._unindexed[piece] = None
            if piece not in self._stub_sizes and item.kind != "thinking":
                self._unnamed.append(item.readable(part))

    def _foldable_parts(self, item: Item) -> Iterator[Part]:
        parts: tuple[Part, ...] = (*TEXT_PARTS[item.kind], "media") if item.number else ("result",)
        for part in parts:
            if part == "arguments" and (
                size(item.arguments) < SHORTEST_ARGUMENTS or not item.parsed_arguments()
            ):
                continue
            if self.view.may_change(item, part) and not (part == "thinking" and item.signed):
                yield part

    def _may_fold(self, piece: Piece) -> bool:
        """The latest step stays. So does this turn's thinking, which providers need back."""
        (identity, part), log = piece, self.view.log
        position = log.position[identity]
        turn = log.inputs[-1] if log.inputs else 0
        if identity in self.view.dropped:
            return False
        if part == "note":
            return position < turn or log.steps[-1] - log.steps[position] >= folding.RECENT_STEPS
        if position >= log.latest_step:
            return False
        return part != "thinking" or position < turn

    def _candidate(self, piece: Piece) -> Candidate:
        (identity, part), view, log = piece, self.view, self.view.log
        position, length = log.position[identity], view.size_of(piece)
        age = log.steps[-1] - log.steps[position]
        if part == "note":
            in_this_turn = not log.inputs or position >= log.inputs[-1]
            return Candidate(identity, part, position, length, age, age, reserve=in_this_turn)
        gain = length - self._stub_sizes[piece]
        if piece not in self._open:  # thinking, media, or the names in a stub
            return Candidate(identity, part, position, gain, age, age, reserve=True)
        used = self._files.last_use(piece)
        content: folding.TextRole = "other"
        if is_ours(log[identity].tool, FETCH_TOOLS):
            content = "fetched"
        elif used is not None and part == "result" and self._files.is_read(identity):
            content = "file"
        elif used is not None and (part == "arguments" or self._refers(piece)):
            content = "change"
        unused = age if used is None else log.steps[-1] - used
        gain -= int(min(names.MOST_BYTES, NAMES_SHARE * log[identity].part_size(part)))
        referrers = tuple(
            (who, self._restored(who, piece))
            for who in view.referrers.get(piece, ())
            if not view.is_folded((who, "result"))
        )
        return Candidate(identity, part, position, gain, age, unused, content, False, referrers)

    def _refers(self, piece: Piece) -> bool:
        """Whether this is a result with references, which grows if a source folds without it."""
        identity, part = piece
        how = self.view.abridged.get(identity)
        return part == "result" and piece in self._open and bool(how and how.repeats)

    def _restored(self, identity: int, source: Piece) -> int:
        """The bytes that a result gets back if the source folds."""
        lines = self.view.log[identity].text.split("\n")
        repeats = (r for r in self.view.abridged[identity].repeats if (r.source, r.part) == source)
        return sum(size("\n".join(lines[repeat.start : repeat.stop])) for repeat in repeats)
