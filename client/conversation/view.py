"""The request as the decisions in force have shaped it: stubs, digests, references and notes."""

from collections.abc import Collection, Iterator, Mapping
from typing import get_args

from msgspec.structs import replace

from ctxkeep.common.settings import Settings
from ctxkeep.common.text.size import size
from ctxkeep.conversation.decisions import Abridgement, Decision, Folds, Note, Spans
from ctxkeep.conversation.edits import AddedNote, Edits, Replacement, Surface
from ctxkeep.conversation.items import TEXT_PARTS, Item, ItemKind, Part, Piece
from ctxkeep.conversation.log import Log, fingerprint
from ctxkeep.conversation.prompt_cache import PromptCache
from ctxkeep.conversation.render import catalogue, notes
from ctxkeep.conversation.render.references import abridged
from ctxkeep.conversation.tariffs import tariff_of
from ctxkeep.conversation.tool_rules import is_pinned


class View:
    """Holds the effect of each decision so far.

    It follows a log that only grows. After a rewind, a new view is made from the journal.
    `digests` has the text of each digest that is at hand, by identity.
    """

    def __init__(
        self,
        log: Log,
        settings: Settings,
        foldable: Collection[Part],
        scope: str,
        digests: Mapping[int, str],
    ) -> None:
        self.log, self.foldable, self.tariff = log, foldable, tariff_of(settings)
        self.cache = PromptCache(self.tariff)
        self.replaced: dict[Piece, Replacement] = {}
        self.changes: list[Piece] = []  # a piece for each change, in the order that they came
        self.digested: set[int] = set()  # whether or not the digest is at hand
        self.owed: tuple[int, ...] = ()
        self.abridged: dict[int, Abridgement] = {}
        self.referrers: dict[Piece, set[int]] = {}  # the results that have referred to each piece
        self.notes: dict[int, AddedNote] = {}  # by anchor
        self.pinned: set[int] = set()
        self.picked: set[int] = set()
        self.absent: set[int] = set()  # items whose text is not in its place
        self.dropped: set[int] = set()  # items that the host has removed
        self.sizes: list[int] = []  # of each item, with the note beside it
        self.total = 0
        self.fingerprint = 0  # of all edits
        self.last: Decision | None = None
        self.decided = 0  # how many items the last request held
        self.bound = False  # the history has reasoning that is bound to all before it
        self._settings, self._scope, self._digests = settings, scope, digests
        self._signed: list[Item] = []  # the items whose signed reasoning is still sent
        self._altered: set[int] = set()  # results whose text on the host's surface is not known
        self._listings: dict[int, Note] = {}  # by anchor
        self._languages: dict[int, str] = {}  # of each result's references

    @property
    def grew(self) -> bool:
        """Whether the history has items that no request has held."""
        return self.decided < len(self.log.items)

    @property
    def opens_turn(self) -> bool:
        """Whether the history ends with a user's input that no request has held."""
        return self.grew and self.log.items[-1].kind == "user"

    @property
    def holds_signatures(self) -> bool:
        """Whether the request has bound reasoning that the host could leave out."""
        return bool(self._signed) and "signature" in self.foldable

    def edits(self, surface: Surface | None = None) -> Edits:
        """The replacements and notes in force, and the results that a surface must restore."""
        replacements = [*self.replaced.values()]
        if surface and surface.abridged:
            replacements += [
                Replacement(item, "result", item.text, folded=False)
                for item in self.log.present(self.abridged.keys() - self._altered)
                if item.key in surface.abridged and (item.identity, "result") not in self.replaced
            ]
        return Edits(tuple(replacements), tuple(self.notes.values()), self.fingerprint)

    def has_own_lines(self, identity: int) -> bool:
        """Whether a result consists of its own lines, and will until it folds."""
        return not any(identity in other for other in (self.digested, self.owed, self._altered))

    def is_folded(self, piece: Piece) -> bool:
        """Whether a stub stands in this piece's place, or the host has removed its item."""
        return piece[0] in self.dropped or (piece in self.replaced and self.replaced[piece].folded)

    def may_change(self, item: Item, part: Part) -> bool:
        """Whether the host and the item allow another text in place of this part."""
        barred = part in item.fixed or item.identity in self.pinned or item.identity in self.dropped
        return part in self.foldable and not barred

    def size_of(self, piece: Piece) -> int:
        """The bytes that a piece takes now."""
        identity, part = piece
        if part == "note":
            note = self.notes.get(identity)
            return size(note.text) + sum(i.part_size("media") for i in note.media) if note else 0
        new = self.replaced.get(piece)
        return size(new.text) if new else self.log[identity].part_size(part)

    def follow(self) -> None:
        """Take in the items that the log has gained."""
        for item in self.log.items[len(self.sizes) :]:
            self.sizes.append(0)
            self._grow(item.identity, item.whole_size)
            if item.kind == "user":
                self.picked.clear()
            elif item.kind == "tool" and is_pinned(item.describe(), item.text, self._settings):
                self.pinned.add(item.identity)
            if item.signed and self.tariff.binds:
                self.bound = True
                self._signed.append(item)

    def apply(self, decision: Decision) -> None:
        """Make a decision's changes."""
        log, end = self.log, self.log.position[decision.anchor] + 1
        language = decision.language or self._settings.language
        if decision.afresh:
            self._undo_all()
        self.owed = decision.owed
        self.digested.difference_update(self.owed)
        for identity in (*decision.digested, *self.owed):
            self.digest(identity, identity not in self.owed)
        for identity, how in decision.abridged.items():
            self.abridge(identity, how, language)
        for place, piece in enumerate(decision.folded):
            self.fold(piece, language, decision.names.get(place, ()))
        if decision.unsigned:
            self._unsign(end)
        if log.inputs and end > log.inputs[-1]:
            self.picked.update(decision.picked)
        if decision.note and decision.anchor not in self.notes:
            settings = replace(self._settings, language=language)
            text = notes.render(decision.note, log, end, settings, self._scope)
            media = tuple(log.present(decision.note.media))
            self._set_note(decision.anchor, AddedNote(log[decision.anchor], text, media))
            self._listings[decision.anchor] = decision.note
        changed = [*decision.digested, *(identity for identity, _ in decision.folded)]
        unchanged = min((log.position[identity] for identity in changed), default=end)
        self.cache.send(end, 0 if decision.unsigned else unchanged, decision.time)
        self.last, self.decided = decision, max(self.decided, end)

    def digest(self, identity: int, wanted: bool = True) -> None:
        """Show a result's digest, as soon as that is at hand; or else no longer."""
        if wanted and identity not in self.pinned:
            self.digested.add(identity)
        self._show_result(identity)

    def abridge(self, identity: int, how: Abridgement, language: str) -> None:
        """Leave out of a result what the request shows already."""
        self.abridged[identity], self._languages[identity] = how, language
        for repeat in how.repeats:
            self.referrers.setdefault((repeat.source, repeat.part), set()).add(identity)
        self._show_result(identity)

    def fold(self, piece: Piece, language: str, spans: Spans = ()) -> None:
        """Put a stub in place of a part, or remove a note. References to the part are undone."""
        identity, part = piece
        if part == "note":
            self._set_note(identity, None)
        elif self.may_change(item := self.log[identity], part):
            text = item.readable(part) if spans else ""
            stub = catalogue.stub(item, part, language, [text[a:b] for a, b in spans])
            self._replace(piece, Replacement(item, part, stub, folded=True))
            self.absent.add(identity)

    def observe(self, surface: Surface) -> None:
        """Take in what the host has done itself. A dropped item takes the note beside it along."""
        for item in self.log.items:
            identity = item.identity
            result: Piece = identity, "result"
            inherited = item.key in (surface.abridged or ()) and identity not in self.abridged
            if item.key in surface.dropped:
                self._drop(identity)
            elif self.is_folded(result):
                continue
            elif item.key in surface.stubbed:
                self.fold(result, self._settings.language)
            elif (inherited or item.key in surface.altered) and identity not in self._altered:
                self._altered.add(identity)
                self.abridged[identity] = Abridgement()
                self._replace(result, None)
                self._restore_referrers(result)
                self.changes.append(result)

    def shown(self, leaving: Collection[Piece] = ()) -> Iterator[tuple[int, Note]]:
        """Each note that stays in the request, newest first, with the position of its anchor."""
        for anchor in reversed(self.notes):
            if (anchor, "note") not in leaving:
                yield self.log.position[anchor], self._listings[anchor]

    def last_section(self, kind: ItemKind) -> tuple[int, ...]:
        """The items in the latest section of this kind that a note shows."""
        return next((note.sections[kind] for _, note in self.shown() if kind in note.sections), ())

    def unlisted(self, leaving: Folds = ()) -> tuple[int, ...]:
        """The items since the catalogue's last lines that need one. A stub is its item's line."""
        start = next((position for position, note in self.shown(leaving) if note.listed), 0)
        stubbed = {*(piece for piece, new in self.replaced.items() if new.folded), *leaving}
        items = (
            item
            for item in reversed(self.log.items[start:-1])
            if not any((item.identity, part) in stubbed for part in TEXT_PARTS[item.kind])
        )
        return notes.listing(items, self._settings)

    def _drop(self, identity: int) -> None:
        if identity in self.dropped:
            return
        self._set_note(identity, None)
        for part in get_args(Part):
            self._replace((identity, part), None)
            self._restore_referrers((identity, part))
            self.changes.append((identity, part))
        self._grow(identity, -self.sizes[self.log.position[identity]])
        self.absent.add(identity)
        self.dropped.add(identity)

    def _show_result(self, identity: int) -> None:
        """Show a result that is not folded: as its digest, with its references, or whole."""
        piece: Piece = identity, "result"
        if self.is_folded(piece):
            return
        item = self.log[identity]
        text = self._digests.get(identity) if identity in self.digested else None
        if text is None and (how := self.abridged.get(identity, Abridgement())) != Abridgement():
            text = abridged(item, how, self.log, self._languages[identity])
        self._replace(piece, None if text is None else Replacement(item, "result", text, False))
        if identity in self.digested:
            self._restore_referrers(piece)

    def _restore_referrers(self, source: Piece) -> None:
        for identity in self.referrers.pop(source, ()):
            how = self.abridged[identity]
            rest = tuple(repeat for repeat in how.repeats if (repeat.source, repeat.part) != source)
            self.abridged[identity] = replace(how, repeats=rest)
            self._show_result(identity)

    def _unsign(self, end: int) -> None:
        """Leave out the signed reasoning of the first `end` items."""
        steps: set[int] = set()
        for item in self._signed:
            if (position := self.log.position[item.identity]) >= end:
                break
            if self.log.steps[position] not in steps:
                steps.add(self.log.steps[position])
                self.replaced[item.identity, "signature"] = Replacement(item, "signature", "", True)
                self.fingerprint ^= fingerprint(str(item.identity), "signature")
            if item.kind == "thinking":
                self._grow(item.identity, -self.sizes[position])
                self.absent.add(item.identity)
        self._signed = [item for item in self._signed if self.log.position[item.identity] >= end]

    def _undo_all(self) -> None:
        """Remove every edit but the leaving out of reasoning."""
        for state in self.digested, self.abridged, self.referrers, self.absent:
            state.clear()
        for piece in [piece for piece in self.replaced if piece[1] != "signature"]:
            self._replace(piece, None)
        for anchor in list(self.notes):
            self._set_note(anchor, None)

    def _replace(self, piece: Piece, new: Replacement | None) -> None:
        if (old := self.replaced.get(piece)) == new:
            return
        before = self.size_of(piece)
        if new:
            self.replaced[piece] = new
        else:
            del self.replaced[piece]
        self._account(piece, before, [edit.text for edit in (old, new) if edit])
        if new and new.folded:
            self._restore_referrers(piece)

    def _set_note(self, anchor: int, new: AddedNote | None) -> None:
        before = self.size_of((anchor, "note"))
        old = self.notes.pop(anchor, None)
        if new:
            self.notes[anchor] = new
        self._account((anchor, "note"), before, [note.text for note in (old, new) if note])

    def _account(self, piece: Piece, size_before: int, texts: list[str]) -> None:
        """Bring sizes and the fingerprint up to date. `texts` are the edits that went and came."""
        identity, part = piece
        self._grow(identity, self.size_of(piece) - size_before)
        for text in texts:
            self.fingerprint ^= fingerprint(str(identity), part, text)
        self.changes.append(piece)

    def _grow(self, identity: int, change: int) -> None:
        self.sizes[self.log.position[identity]] += change
        self.total += change
