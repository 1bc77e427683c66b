"""The request as the decisions in force have shaped it: stubs, digests, notes and sizes."""

from bisect import bisect_left
from collections.abc import Collection, Iterator

from ctxkeep.common.settings import Settings
from ctxkeep.conversation.items import PARTS, Item, Kind, Part, size
from ctxkeep.conversation.journal import Decision, Note
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.policy import folding
from ctxkeep.conversation.policy.files import Files
from ctxkeep.conversation.render import catalogue, notes

LEAST_GAIN = 16


class View:
    """Follows a log that only grows. After a rewind, a new view is made from the journal."""

    def __init__(
        self, log: Log, settings: Settings, foldable: Collection[Part], scope: str
    ) -> None:
        self.stubs: dict[tuple[int, Part], str] = {}  # by identity
        self.digests: dict[int, str] = {}
        self.undigested: list[int] = []  # were sent as digests by an earlier process
        self.notes: dict[int, str] = {}  # by anchor
        self.changed: set[int] = set()  # identities; emptied by the adapter that redraws them
        self.sizes: list[int] = []  # of each item, with the note beside it
        self.total = 0
        self.decided = 0  # how many items the last request held
        self.budget: int | None = None  # that it was made for
        self.cache_unknown = True  # no request of this conversation is on record
        self.picked: set[int] = set()
        self.absent: set[int] = set()  # items whose text is not in its place
        self._log, self._settings, self._foldable = log, settings, foldable
        self._scope = scope
        self._shown: dict[int, Note] = {}
        self._open: dict[tuple[int, Part], tuple[int, int]] = {}  # size now, and when folded
        self._files = Files(settings.verbatim_tools)

    def follow(self) -> None:
        """Take in the items that the log has gained."""
        for position in range(len(self.sizes), len(self._log.items)):
            item = self._log.items[position]
            self.sizes.append(0)
            self._grow(item.identity, size(item.text) + size(item.arguments))
            if item.kind == "user":
                self.picked.clear()
            elif item.kind == "tool":
                self._files.add(item, self._log.steps[position])
            for part in PARTS[item.kind]:
                allowed = part in self._foldable and part not in item.fixed
                if allowed and (item.number or part == "result"):
                    folded = size(catalogue.stub(item, part, self._settings.language))
                    self._offer(item.identity, part, size(item.part(part)), folded)

    def apply(self, decision: Decision) -> None:
        log, end = self._log, self._log.position[decision.anchor] + 1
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
            self.changed.add(decision.anchor)
            if "note" in self._foldable:
                self._offer(decision.anchor, "note", size(text), 0)

    def digest(self, item: Item, text: str) -> None:
        self._grow(item.identity, size(text) - size(self.digests.get(item.identity, item.text)))
        self.digests[item.identity] = text
        self.changed.add(item.identity)
        if sizes := self._open.get((item.identity, "result")):
            self._open[item.identity, "result"] = size(text), sizes[1]

    def fold(self, identity: int, part: Part) -> None:
        if not (sizes := self._open.pop((identity, part), None)):
            return
        self._grow(identity, sizes[1] - sizes[0])
        self.changed.add(identity)
        if part == "note":
            del self.notes[identity], self._shown[identity]
        else:
            item = self._log[identity]
            self.stubs[identity, part] = catalogue.stub(item, part, self._settings.language)
            self.absent.add(identity)

    def observe(self, stubbed: Collection[str], dropped: Collection[str]) -> None:
        """Take in what the host has done itself. A dropped item takes the note beside it along."""
        for position, item in enumerate(self._log.items):
            if item.key in dropped:
                for part in (*PARTS[item.kind], "note"):
                    self._open.pop((item.identity, part), None)
                    self.stubs.pop((item.identity, part), None)
                self.notes.pop(item.identity, None)
                self._shown.pop(item.identity, None)
                self._grow(item.identity, -self.sizes[position])
                self.absent.add(item.identity)
            elif item.key in stubbed:
                self.fold(item.identity, "result")

    def unapplied(self, stubbed: Collection[str]) -> list[tuple[int, Part]]:
        results = (fold for fold in self.stubs if fold[1] == "result")
        return [fold for fold in results if self._log[fold[0]].key not in stubbed]

    def cached(self) -> list[int]:
        """The sizes of the items that the provider has seen.

        With no request on record, that is taken to be all before the latest assistant message.
        """
        if self.cache_unknown and not self.decided:
            return self.sizes[: bisect_left(self._log.steps, self._log.steps[-1])]
        return self.sizes[: self.decided]

    def candidates(self, spared: Collection[int]) -> list[folding.Candidate]:
        """What may be folded, in order. The latest assistant message and its results may not."""
        log, found = self._log, []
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
                yield self._log.position[anchor], self._shown[anchor]

    def last_section(self, kind: Kind) -> tuple[int, ...]:
        return next((note.sections[kind] for _, note in self.shown() if kind in note.sections), ())

    def _in_use(self, identity: int, part: Part, length: int) -> bool:
        if (used := self._files.last_use(identity, part)) is None:
            return False
        return self._log.steps[-1] - used < folding.file_hold(
            length, self._settings.cache_hit_price
        )

    def _offer(self, identity: int, part: Part, length: int, folded: int) -> None:
        if length - folded >= LEAST_GAIN:
            self._open[identity, part] = length, folded

    def _grow(self, identity: int, change: int) -> None:
        self.sizes[self._log.position[identity]] += change
        self.total += change
