"""A saved conversation: its messages, when each request was made, and what the provider counted."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from ctxkeep.conversation.formats import Message, common_start

Rows = Mapping[int, Message]  # of a transcript, by their lines


class Usage(NamedTuple):
    """The tokens that a provider counted for one request."""

    time: float | None
    uncached: int
    read: int
    written: int
    output: int

    @property
    def input(self) -> int:
        return self.uncached + self.read + self.written


class Stretch(NamedTuple):
    """A history for as long as it only grew. A compaction or a rewind starts another."""

    messages: list[Message]
    inherited: int  # how many of them it began with
    times: dict[int, float | None]  # by message
    hidden: dict[int, int]  # by message: the bytes that the host sends after it, as reminders


class Mark(NamedTuple):
    """The history as it once was."""

    messages: list[Message]
    length: int


class Recording:
    """Is built by a transcript's reader, a message at a time."""

    def __init__(self, host: str = "") -> None:
        self.host = host  # whose transcript it is
        self.stretches = [Stretch([], 0, {}, {})]
        self.prompt: int | None = None  # the bytes of the system prompt and the tools, if recorded
        self.refreshes: list[float] = []  # when the host renewed the cache by itself
        self.malformed: list[int] = []  # the lines that were passed over
        self.usages: dict[object, Usage] = {}  # by response
        self.models: Counter[str] = Counter()
        self.hour_long_cache = False  # the host paid for it

    @property
    def messages(self) -> list[Message]:
        """The history now."""
        return self.stretches[-1].messages

    @property
    def model(self) -> str:
        """The model that answered most often. Empty if none is named."""
        return max(self.models, key=self.models.__getitem__, default="")

    def add(self, message: Message, time: float | None = None) -> None:
        """Add a message to the history."""
        self.stretches[-1].times[len(self.messages)] = time
        self.messages.append(message)

    def add_hidden(self, size: int) -> None:
        """Add bytes that the host sends after the last message."""
        hidden, last = self.stretches[-1].hidden, len(self.messages) - 1
        hidden[last] = hidden.get(last, 0) + size

    def inherit(self) -> None:
        """Take the messages so far for copies, which no request of this history made."""
        self.stretches[-1] = self.stretches[-1]._replace(inherited=len(self.messages))

    @contextmanager
    def reading(self, line: int) -> Iterator[None]:
        """Note the line as malformed if its row has a shape that the reader cannot take."""
        try:
            yield
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            self.malformed.append(line)

    def restart(self, messages: list[Message]) -> None:
        """Go on with these messages in place of the history."""
        last = self.stretches[-1]
        same = common_start(last.messages, messages)
        hidden = {place: size for place, size in last.hidden.items() if place < same}
        self.stretches.append(Stretch(list(messages), len(messages), {}, hidden))

    def mark(self) -> Mark:
        """The history now, to `rewind` to."""
        return Mark(self.messages, len(self.messages))

    def rewind(self, mark: Mark | None) -> None:
        """Go on from a mark, unless the history is there."""
        if mark and (mark.messages is not self.messages or mark.length < len(self.messages)):
            self.restart(mark.messages[: mark.length])


def time_of(row: Message) -> float | None:
    """The time of a transcript's row, in seconds."""
    try:
        return datetime.fromisoformat(row["timestamp"]).timestamp()
    except (KeyError, TypeError, ValueError):
        return None


def counts(usage: Message, *names: str) -> list[int]:
    """These counts of a provider's usage. One that is missing is 0."""
    found = [int(usage.get(name) or 0) for name in names]
    if not all(0 <= count < 1 << 40 for count in found):
        raise ValueError("a count of tokens is out of range")
    return found
