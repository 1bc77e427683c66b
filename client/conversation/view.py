"""The request as the decisions in force have shaped it: stubs, digests, notes and sizes."""

from bisect import bisect_left
from collections.abc import Collection, Iterator

from ctxkeep.common.settings import Settings
from ctxkeep.common.text.size import size
from ctxkeep.conversation.decisions import Decision, Folds, Note
from ctxkeep.conversation.edits import AddedNote, Edits, Replacement, Surface
from ctxkeep.conversation.items import PARTS, Item, ItemKind, Part
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.policy import folding
from ctxkeep.conversation.policy.files import Files
from ctxkeep.conversation.render import catalogue, notes

LEAST_GAIN = 16


class View:
    """Holds the effect of each decision so far.

    It follows a log that only grows. After a rewind, a new view is made from the journal.
    """

    def __init__(
        self, log: Log, settings: Settings, foldable: Collection[Part], scope: str
    ) -> None:
        self.stubs: dict[tuple[int, Part], str] = {}  # by identity
        self.digests: dict[int, str] = {}
        self.undigested: list[int] = []  # were sent as digests by an earlier process
        self.notes: dict[int, str] = {}  # by anchor
        self.sizes: list[int] = []  # of each item, with the note beside it
        self.total = 0
        self.decided = 0  # how many items the last request held
        self.budget: int | None = None  # that it was made for
        self.cache_unknown = True  # no request of this conversation is on record
        self.picked: set[int] = set()
        self.absent: set[int] = set()  # items whose text is not in its place
        self.log, self._settings, self._foldable = log, settings, foldable
        self._scope = scope
        self._shown: dict[int, Note] = {}
        self._open: dict[tuple[int, Part], tuple[int, int]] = {}  # size now, and when folded
        self._files = Files(settings.verbatim_tools)

    @property
    def grew(self) -> bool:
        """Whether the history has items that no request has held."""
        return self.decided < len(self.log.items)

    @property
    def opens_turn(self) -> bool:
        """Whether the history ends with a user's input that no request has held."""
        return self.grew and self.log.items[-1].kind == "user"

    def edits(self) -> Edits:
        """The replacements and notes in force."""
        log = self.log
        replacements = [
            Replacement(log[identity], "result", text, folded=False)
            for identity, text in self.digests.items()
            if (identity, "result") not in self.stubs
        ]
        replacements += [
            Replacement(log[identity], part, text, folded=True)
            for (identity, part), text in self.stubs.items()
        ]
        added = (AddedNote(log[anchor], text) for anchor, text in self.notes.items())
        return Edits(tuple(replacements), tuple(added))

    def follow(self) -> None:
        """Take in the items that the log has gained."""
        for position in range(len(self.sizes), len(self.log.items)):
            item = self.log.items[position]
            self.sizes.append(0)
            self._grow(item.identity, size(item.text) + size(item.arguments))
            if item.kind == "user":
                self.picked.clear()
            elif item.kind == "tool":
                self._files.add(item, self.log.steps[position])
            for part in PARTS[item.kind]:
                allowed = part in self._foldable and part not in item.fixed
                if allowed and (item.number or part == "result"):
                    folded = size(catalogue.stub(item, part, self._settings.language))
                    self._offer(item.identity, part, size(item.part(part)), folded)

    def apply(self, decision: Decision) -> None:
        """Make a decision's folds, and add its note."""
        log, end = self.log, self.log.position[decision.anchor] + 1
        self.decided, self.budget = max(self.decided, end), decision.budget
        self.undigested += [i for i in decision.digested if i not in self.digests]
        for identity, part in decision.folded:
            self.fold(identity, part)
        if log.inputs and end > log.inputs[-1]:
            self.picked.update(decision.picked)
        if decision.note and decision.anchor not in self.notes:
            text = notes.render(decision.note, log, end, self._settings, self._scope)
            self.notes[decision.anchor], self._shown[decision.anchor] = text, decision.note
            self._grow(decision.anchor, size(text))
            if "note" in self._foldable:
                self._offer(decision.anchor, "note", size(text), 0)

    def digest(self, item: Item, text: str) -> None:
        """Put a digest in place of an item's result."""
        self._grow(item.identity, size(text) - size(self.digests.get(item.identity, item.text)))
        self.digests[item.identity] = text
        if sizes := self._open.get((item.identity, "result")):
            self._open[item.identity, "result"] = size(text), sizes[1]

    def fold(self, identity: int, part: Part) -> None:
        """Put a stub in place of a part, or remove a note, unless it is gone already."""
        if not (sizes := self._open.pop((identity, part), None)):
            return
        self._grow(identity, sizes[1] - sizes[0])
        if part == "note":
            del self.notes[identity], self._shown[identity]
        else:
            item = self.log[identity]
            self.stubs[identity, part] = catalogue.stub(item, part, self._settings.language)
            self.absent.add(identity)

    def observe(self, surface: Surface) -> None:
        """Take in what the host has done itself. A dropped item takes the note beside it along."""
        for position, item in enumerate(self.log.items):
            if item.key in surface.dropped:
                for part in (*PARTS[item.kind], "note"):
                    self._open.pop((item.identity, part), None)
                    self.stubs.pop((item.identity, part), None)
                self.digests.pop(item.identity, None)
                self.notes.pop(item.identity, None)
                self._shown.pop(item.identity, None)
                self._grow(item.identity, -self.sizes[position])
                self.absent.add(item.identity)
            elif item.key in surface.stubbed:
                self.fold(item.identity, "result")

    def snapshot(self, spared: Collection[int], overhead: int) -> folding.Snapshot:
        """The request as the folding policy sees it. The `spared` items are no candidates."""
        return folding.Snapshot(
            candidates=self._candidates(spared),
            picked=frozenset(self.picked),
            cached=self._cached(),
            total=self.total + overhead,
            at_input=self.log.items[-1].kind == "user",
            hit_price=self._settings.cache_hit_price,
            budget=self._settings.context_budget,
        )

    def _cached(self) -> list[int]:
        """The sizes of the items that the provider has seen.

        With no request on record, that is taken to be all before the latest assistant message.
        """
        if self.cache_unknown and not self.decided:
            return self.sizes[: bisect_left(self.log.steps, self.log.steps[-1])]
        return self.sizes[: self.decided]

    def _candidates(self, spared: Collection[int]) -> list[folding.Candidate]:
        """What may be folded, in order. The latest assistant message and its results may not."""
        log, found = self.log, []
        now, turn = log.steps[-1], log.inputs[-1] if log.inputs else 0
        for (identity, part), (length, folded) in self._open.items():
            position = log.position[identity]
            age = now - log.steps[position]
            if part == "note":
                allowed, busy = position < turn, False
            else:
                # Providers need the thinking behind this turn's tool calls back as it was.
                allowed = age > 0 and identity not in spared
                allowed &= part != "thinking" or position < turn
                busy = age < folding.RECENT_STEPS or self._in_use(identity, part, length)
            if allowed:
                gain = length - folded
                found.append(folding.Candidate(identity, part, position, gain, age, busy))
        return sorted(found, key=lambda candidate: candidate.position)

    def shown(self, leaving: Collection[tuple[int, Part]] = ()) -> Iterator[tuple[int, Note]]:
        """Each note that stays in the request, newest first, with the position of its anchor."""
        for anchor in reversed(self._shown):
            if (anchor, "note") not in leaving:
                yield self.log.position[anchor], self._shown[anchor]

    def last_section(self, kind: ItemKind) -> tuple[int, ...]:
        """The items in the latest section of this kind that a note shows."""
        return next((note.sections[kind] for _, note in self.shown() if kind in note.sections), ())

    def unlisted(self, leaving: Folds = ()) -> tuple[int, ...]:
        """The items since the catalogue's last lines that need one. A stub is its item's line."""
        start = next((position for position, note in self.shown(leaving) if note.listed), 0)
        stubbed = {*self.stubs, *leaving}
        items = (
            item
            for item in reversed(self.log.items[start:-1])
            if not any((item.identity, part) in stubbed for part in PARTS[item.kind])
        )
        return notes.listing(items, self._settings)

    def _in_use(self, identity: int, part: Part, length: int) -> bool:
        if (used := self._files.last_use(identity, part)) is None:
            return False
        return self.log.steps[-1] - used < folding.file_hold(length, self._settings.cache_hit_price)

    def _offer(self, identity: int, part: Part, length: int, folded: int) -> None:
        if length - folded >= LEAST_GAIN:
            self._open[identity, part] = length, folded

    def _grow(self, identity: int, change: int) -> None:
        self.sizes[self.log.position[identity]] += change
        self.total += change
