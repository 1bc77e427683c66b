"""A job's output while it grows: cleaned, masked, held for the next look, and stored."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import Cancelled, NotFound, Unavailable
from ctxkeep.common.output.reply import Unmasked
from ctxkeep.common.output.spool import Position
from ctxkeep.common.output.upload import HOSTS_SHOW, Destination, Label, Upload
from ctxkeep.common.text.clean import Cleaner
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.text.size import size
from ctxkeep.common.wire.index import Extend

_TAIL = 16_384  # characters of the latest output that are kept past the cap
_TAKEN = 8  # looks whose output can be put back
GAP = Phrase(
    "... [{lines} lines not kept: the output is past the cap (maxOutputBytes)] ...\n",
    "... [输出超过上限（maxOutputBytes），有 {lines} 行未保留] ...\n",
)


class NewOutput(NamedTuple):
    """What a job has printed since the last look."""

    unmasked: str | None  # all of it, unless it is too long to be shown
    start: Position
    end: Position


class _Progress(NamedTuple):
    """How far a job has got."""

    position: Position
    shown: int
    unaided: int
    ended: bool


class Watch(NamedTuple):
    """A pattern that somebody waits for."""

    matches: Callable[[str], bool]
    found: threading.Event


class JobLog:
    """One thread writes to it; others look at it and store it.

    Past `cap` bytes it keeps only the latest lines before each look, behind a mark for the gap.
    """

    def __init__(self, destination: Destination, label: Label, cap: int) -> None:
        self.destination, self._upload = destination, Upload(destination, label)
        self.ref, self.spool = self._upload.ref, self._upload.spool
        self._shown = 0  # characters that looks have put before the model
        self._unaided = 0  # and those that a host's own looks would have
        self._cleaner = Cleaner()
        self._lock, self._storing = threading.Lock(), threading.Lock()
        self._room = cap
        self._tail, self._dropped = "", 0
        self._unmasked = Unmasked(destination.options.whole_chars)
        self._seen = Position()
        self._taken: dict[int, NewOutput] = {}  # by look: what the latest ones took
        self._void: set[int] = set()  # looks that their client has given up
        self._erased = Position()  # all before this was erased in the store
        self._ended = False
        self._stored: _Progress | None = None  # None until it has its ref
        self._watches: list[Watch] = []

    def write(self, text: str, *, last: bool = False) -> None:
        text = self._cleaner.feed(text, last=last)
        masked = self._upload.masked(text, last=last)
        with self._lock:
            self._unmasked.add(text)
            matched = [watch for watch in self._watches if text and watch.matches(text)]
            if self._room > 0 or matched:  # past the cap too, the awaited line is kept
                self._release_tail()
                self._room -= size(masked)
                self.spool.write(masked)
            else:
                self._keep_tail(masked)
            for watch in matched:
                self._watches.remove(watch)
                watch.found.set()
            if last:
                self._release_tail()
                self._ended = True

    @contextmanager
    def watching(self, matches: Callable[[str], bool]) -> Iterator[threading.Event]:
        """An event that is set once a line that has not been looked at matches."""
        watch = Watch(matches, threading.Event())
        with self._lock:
            self._release_tail()
            self.spool.write("", seal=True)
            unseen = self.spool.pieces(self._seen.blocks, self.spool.position.blocks)
            self._watches.append(watch)
        try:
            if any(map(matches, unseen)):
                watch.found.set()
            yield watch.found
        finally:
            with self._lock:
                self._watches = [other for other in self._watches if other is not watch]

    def take_new(self, look: int) -> NewOutput:
        """The output since this was last called."""
        with self._lock:
            if look in self._void:
                raise Cancelled("the look was given up")
            self._release_tail()
            self.spool.write("", seal=True)
            new = self._taken[look] = NewOutput(
                self._unmasked.text, self._seen, self.spool.position
            )
            self._taken = dict(list(self._taken.items())[-_TAKEN:])
            self._unmasked, self._seen = Unmasked(self.destination.options.whole_chars), new.end
        return new

    def count_reply(self, new: NewOutput, reply: str) -> None:
        """Note for `stats` what a look gave in the place of this output."""
        with self._lock:
            self._shown += len(reply)
            self._unaided += min(new.end.chars - new.start.chars, HOSTS_SHOW)

    def put_back(self, looks: tuple[int, ...]) -> None:
        """Make new again what these looks took, and let them take nothing more."""
        with self._lock:
            self._void.update(looks)
            for taken in (self._taken.pop(look) for look in looks if look in self._taken):
                if taken.start != taken.end:
                    self._seen, self._unmasked.text = min(self._seen, taken.start), None

    def without_erased(self, new: NewOutput) -> NewOutput:
        """The part of some output that was not erased in the store."""
        if new.start >= self._erased:
            return new
        return NewOutput(None, min(self._erased, new.end), new.end)

    def store(self, deadline: Deadline, *, verify: bool = False) -> None:
        """Bring the stored text up to date. Raises Error, and can then be called again.

        With `verify` it asks the store even if nothing is new, and so learns of an erasure.
        """
        if not self._storing.acquire(timeout=max(0, min(deadline.left, deadline.idle_timeout))):
            raise Unavailable("the store does not answer")
        try:
            if self._stored is None:
                self._upload.begin_growing(deadline)
                self._stored = _Progress(Position(), 0, 0, False)
            with self._lock:
                self.spool.write("", seal=True)
                now = _Progress(self.spool.position, self._shown, self._unaided, self._ended)
            if verify or now != self._stored:
                self._extend(self._stored.position, now, deadline)
                self._stored = now
        except NotFound:
            self._erased = self._stored.position if self._stored else self._erased
            raise
        finally:
            self._storing.release()

    def _extend(self, start: Position, now: _Progress, deadline: Deadline) -> None:
        """Send the blocks from `start` on. Only the last request makes the text longer."""
        caller, project, _ = self.destination
        sent = start.blocks
        for batch in self.spool.batches(start.blocks, now.position.blocks):
            sent += len(batch)
            end = now.position if sent == now.position.blocks else start
            sizes = end.chars, end.lines, now.shown, now.unaided
            caller.call(Extend(project, self.ref, batch, *sizes, now.ended), type(None), deadline)

    def _keep_tail(self, text: str) -> None:
        self._tail += text
        if len(self._tail) > _TAIL:
            cut = self._tail.find("\n", -_TAIL) + 1 or len(self._tail) - _TAIL
            self._dropped += self._tail.count("\n", 0, cut) or not self._dropped
            self._tail = self._tail[cut:]

    def _release_tail(self) -> None:
        if self._dropped:
            self.spool.write("", seal=True)
            in_line = self.spool.position.lines == self.spool.position.next_line
            gap = GAP(self.destination.options.language, lines=self._dropped)
            self.spool.write("\n" * in_line + gap)
        self.spool.write(self._tail)
        self._tail, self._dropped = "", 0
