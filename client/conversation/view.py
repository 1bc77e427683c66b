"""The request as the decisions in force have shaped it: stubs, digests, references and notes."""

from collections.abc import Collection, Iterator
from copy import copy
from typing import Self, get_args

from msgspec.structs import replace

from ctxkeep.common.text.size import BYTES_PER_TOKEN, size
from ctxkeep.conversation.decisions import Abridgement, Change, Decision, Folds, Note, Spans
from ctxkeep.conversation.edits import AddedNote, Edits, Replacement
from ctxkeep.conversation.facts import Facts
from ctxkeep.conversation.items import TEXT_PARTS, Item, ItemKind, Part, Piece
from ctxkeep.conversation.log import fingerprint
from ctxkeep.conversation.prompt_cache import PromptCache
from ctxkeep.conversation.render import catalogue, notes
from ctxkeep.conversation.render.references import abridged
from ctxkeep.conversation.tariffs import tariff_of


class View:
    """The effect of the decisions so far. It never changes: `after` makes the next view.

    Its log may only grow. After a rewind, views start again from an empty one and the journal.
    """

    def __init__(self, facts: Facts) -> None:
        self.facts, self.log, self.settings = facts, facts.log, facts.settings
        self.tariff = tariff_of(self.settings)
        self.cache = PromptCache(self.tariff)
        self.replaced: dict[Piece, Replacement] = {}
        self.folded: set[Piece] = set()  # a stub stands in its place, or its item was dropped
        self.digested: set[int] = set()  # whether or not the digest is at hand
        self.abridged: dict[int, Abridgement] = {}
        self.referrers: dict[Piece, frozenset[int]] = {}  # the results that have referred to each
        self.notes: dict[int, AddedNote] = {}  # by anchor
        self.picked: set[int] = set()
        self.absent: set[int] = set()  # items whose text is not in its place
        self.dropped: set[int] = set()  # items that the host has removed
        self.altered: set[int] = set()  # results whose text in the request is not known
        self.sizes: list[int] = []  # of each item, with the note beside it
        self.total = 0
        self.fingerprint = 0  # of all edits
        self.last: Decision | None = None
        self.decided = 0  # how many items the last request held
        self.bound = False  # the history has reasoning that is bound to all before it
        self._signed: list[Item] = []  # the items whose signed reasoning is still sent
        self._listings: dict[int, Note] = {}  # by anchor
        self._languages: dict[int, str] = {}  # of each result's references

    def after(self, *changes: Change) -> Self:
        """The view with the items that the log has gained, and with these changes made."""
        view = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list | set):
                setattr(view, name, value.copy())
        view._follow()
        for change in changes:
            if isinstance(change, Decision):
                view._apply_decision(change)
            else:
                view._apply(change)
        return view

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
        return bool(self._signed) and self.can_unsign

    @property
    def can_unsign(self) -> bool:
        """Whether the host and the history allow all bound reasoning to be left out."""
        stays = any("signature" in item.fixed for item in self._signed)
        return "signature" in self.facts.foldable and not stays

    @property
    def size(self) -> int:
        """The bytes of the items that the provider reads."""
        return self.total - sum(self.sizes[: self.facts.compacted])

    @property
    def unseen(self) -> list[Item]:
        """The items of the latest step that no request has held."""
        return self.log.items[max(self.decided, self.log.latest_step) :]

    def tokens(self, overhead: int) -> int:
        """An estimate of the request, with so many bytes that belong to no item."""
        return (self.size + overhead) // BYTES_PER_TOKEN

    def edits(self) -> Edits:
        """The replacements and notes in force."""
        return Edits(tuple(self.replaced.values()), tuple(self.notes.values()), self.fingerprint)

    def may_change(self, item: Item, part: Part) -> bool:
        """Whether another text may take the place of this part."""
        return self.facts.may_change(item, part) and item.identity not in self.dropped

    def size_of(self, piece: Piece) -> int:
        """The bytes that a piece takes now."""
        identity, part = piece
        if part == "note":
            note = self.notes.get(identity)
            return size(note.text) + sum(i.part_size("media") for i in note.media) if note else 0
        new = self.replaced.get(piece)
        return size(new.text) if new else self.log[identity].part_size(part)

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
        stubbed = {*(piece for piece in self.folded if piece in self.replaced), *leaving}
        items = (
            item
            for item in reversed(self.log.items[start:-1])
            if not any((item.identity, part) in stubbed for part in TEXT_PARTS[item.kind])
        )
        return notes.listing(items, self.settings)

    # The rest changes a view, and runs only on the copy that `after` has just made.

    def _follow(self) -> None:
        self.facts.follow()
        for item in self.log.items[len(self.sizes) :]:
            self.sizes.append(0)
            self._grow(item.identity, item.whole_size)
            if item.kind == "user":
                self.picked.clear()
            if item.signed and self.tariff.binds:
                self.bound = True
                self._signed.append(item)

    def _apply_decision(self, decision: Decision) -> None:
        log, end = self.log, self.log.position[decision.anchor] + 1
        if decision.starts_over:
            self._undo_all()
        for identity in decision.awaiting_digest:
            self.digested.discard(identity)
            self._show_result(identity)
        self._apply(decision)
        # Reasoning can also count as bound only now, as when the host returns to an earlier model.
        if decision.unsigned or (decision.folded and self.holds_signatures):
            self._unsign(log.turn_start(end) if decision.keeps_turn else end)
        if log.inputs and end > log.inputs[-1]:
            self.picked.update(decision.picked)
        if decision.note and (decision.note.opens_turn or decision.anchor not in self.notes):
            settings = replace(self.settings, language=decision.language or self.settings.language)
            text = notes.render(decision.note, log, end, settings, self.facts.scope)
            media = tuple(log.present(decision.note.media))
            self._set_note(
                decision.anchor,
                AddedNote(log[decision.anchor], text, media, decision.note.opens_turn),
            )
            self._listings[decision.anchor] = decision.note
        changed = [*decision.digested, *(identity for identity, _ in decision.folded)]
        unchanged = min((log.position[identity] for identity in changed), default=end)
        cache = self.cache.refreshed(decision.refreshed)
        self.cache = cache.after(end, 0 if decision.unsigned else unchanged, decision.time)
        self.last, self.decided = decision, max(self.decided, end)

    def _apply(self, change: Change) -> None:
        language = change.language or self.settings.language
        for identity in change.dropped:
            self._drop(identity)
        if change.dropped:
            self._signed = [item for item in self._signed if item.identity not in self.dropped]
        for identity in change.digested:
            if identity not in self.facts.pinned:
                self.digested.add(identity)
                self._show_result(identity)
        for identity, how in change.abridged.items():
            self._abridge(identity, how, language)
        for place, piece in enumerate(change.folded):
            self._fold(piece, change, change.names.get(place, ()))
        for identity in change.altered:
            self.altered.add(identity)
            self.abridged[identity] = Abridgement()
            self._replace((identity, "result"), None)
            self._restore_referrers((identity, "result"))

    def _abridge(self, identity: int, how: Abridgement, language: str) -> None:
        self.abridged[identity], self._languages[identity] = how, language
        for source in ((repeat.source, repeat.part) for repeat in how.repeats):
            self.referrers[source] = self.referrers.get(source, frozenset()) | {identity}
        self._show_result(identity)

    def _fold(self, piece: Piece, change: Change, spans: Spans) -> None:
        """Put a stub in place of a part, or remove a note. References to the part are undone."""
        identity, part = piece
        if part == "note":
            self._set_note(identity, None)
        elif self.may_change(item := self.log[identity], part):
            text = item.readable(part) if spans else ""
            stub = catalogue.stub(
                replace(item, failed=item.failed or identity in change.failed),
                part,
                change.language or self.settings.language,
                names=[text[a:b] for a, b in spans],
                running=[item.text[a:b] for a, b in change.running.get(identity, ())],
            )
            self._replace(piece, Replacement(item, part, stub, folded=True))
            self.folded.add(piece)
            self.absent.add(identity)
            self._restore_referrers(piece)

    def _drop(self, identity: int) -> None:
        """Remove an item, and the note beside it."""
        self._set_note(identity, None)
        if self.replaced.pop((identity, "signature"), None):
            self.fingerprint ^= fingerprint(str(identity), "signature")
        for piece in ((identity, part) for part in get_args(Part)):
            self._replace(piece, None)
            self.folded.add(piece)
            self._restore_referrers(piece)
        self._grow(identity, -self.sizes[self.log.position[identity]])
        self.absent.add(identity)
        self.dropped.add(identity)

    def _show_result(self, identity: int) -> None:
        """Show a result that is not folded: as its digest, with its references, or whole."""
        piece: Piece = identity, "result"
        if piece in self.folded:
            return
        item = self.log[identity]
        text = self.facts.digests.get(identity) if identity in self.digested else None
        if text is None and (how := self.abridged.get(identity, Abridgement())) != Abridgement():
            text = abridged(item, how, self.log, self._languages[identity], self.facts.call_name)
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
        for state in self.digested, self.abridged, self.referrers:
            state.clear()
        self.absent = set(self.dropped)
        self.folded = {piece for piece in self.folded if piece[0] in self.dropped}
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

    def _grow(self, identity: int, change: int) -> None:
        self.sizes[self.log.position[identity]] += change
        self.total += change
