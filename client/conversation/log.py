"""The items of one conversation in order, each with an identity and a number."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import islice

import msgspec

from ctxkeep.conversation.items import Item, ItemKind
from ctxkeep.conversation.tool_rules import RELEASE_TOOL, is_ours


def fingerprint(*fields: str) -> int:
    """A 64-bit hash of the fields, the same in every process."""
    data = "\0".join(fields).encode(errors="surrogatepass")
    return int.from_bytes(blake2b(data, digest_size=8).digest())


def same_items(numbered: Sequence[Item], others: Sequence[Item]) -> int:
    """How many items the two lists begin with alike, but for what a log fills in."""
    for count, (ours, theirs) in enumerate(zip(numbered, others, strict=False)):
        if ours != msgspec.structs.replace(theirs, number=ours.number, identity=ours.identity):
            return count
    return min(len(numbered), len(others))


class Log:
    """Numbers the items of a history.

    An identity is a hash of an item's content and of how often that content came before.

    A new item takes the number after the highest that the conversation has ever given, so no number
    comes to mean another item, whatever the host removes.
    """

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.position: dict[int, int] = {}  # by identity
        self.numbered: dict[int, Item] = {}
        self.inputs: list[int] = []  # positions of the user's items
        self.steps: list[int] = []  # for each item, the assistant messages up to and with it
        self.branches: list[int] = []  # for each item, a hash of the history up to and with it
        self._numbers: dict[int, int] = {}  # by identity, for items of every branch
        self._shown: dict[int, int] = {}  # those that the host's own log shows, which come first
        self._contents: list[int] = []
        self._repeats: Counter[int] = Counter()
        self._highest = 0

    def __getitem__(self, identity: int) -> Item:
        return self.items[self.position[identity]]

    def present(self, identities: Iterable[int]) -> list[Item]:
        """The items with these identities, but for those that have left the history."""
        return [self[identity] for identity in identities if identity in self.position]

    def latest(self, kind: ItemKind, count: int) -> list[Item]:
        """The last numbered items of a kind, newest first."""
        matching = (item for item in reversed(self.items) if item.kind == kind and item.number)
        return list(islice(matching, count))

    @property
    def latest_step(self) -> int:
        """The position at which the latest assistant message starts; 0 if there is none."""
        return bisect_left(self.steps, self.steps[-1]) if self.steps else 0

    @property
    def at_input(self) -> bool:
        """Whether the history ends with a user's input, in a message that holds no result."""
        return (
            self.items[-1].kind == "user"
            and self.turn_start(len(self.items)) == len(self.items) - 1
        )

    def turn_start(self, end: int) -> int:
        """The position of the last input before `end` that is not beside a result, or else 0."""
        for position in reversed(self.inputs[: bisect_left(self.inputs, end)]):
            before = self.items[max(0, position - 1)]
            if before.kind != "tool" or before.message != self.items[position].message:
                return position
        return 0

    def cut(self, keep: int) -> None:
        """Remove all but the first `keep` items."""
        for item, content in zip(self.items[keep:], self._contents[keep:], strict=True):
            del self.position[item.identity]
            self.numbered.pop(item.number, None)
            self._repeats[content] -= 1
        while self.inputs and self.inputs[-1] >= keep:
            self.inputs.pop()
        del self.items[keep:], self.steps[keep:], self.branches[keep:]
        del self._contents[keep:]

    def extend(self, items: list[Item]) -> None:
        """Add items, and give each its identity and its number."""
        identities = [self._identify(item) for item in items]
        self._shown |= {
            i: item.number for item, i in zip(items, identities, strict=True) if item.number
        }
        shown = set(self._shown.values())
        self._highest = max([self._highest, *shown])
        for item, identity in zip(items, identities, strict=True):
            number = 0 if is_ours(item.tool, (RELEASE_TOOL,)) else self._number(identity, shown)
            self._append(msgspec.structs.replace(item, number=number, identity=identity))

    def adopt(self, numbers: Mapping[int, int], spent: int) -> int:
        """Take the numbers that are on record, and give out none up to `spent`.

        Returns how many of the first items keep theirs.
        """
        before, highest = list(self.items), max([spent, *numbers.values()])

        def stands(item: Item) -> bool:
            is_unclaimed = item.identity not in numbers and item.number > highest
            return is_unclaimed or numbers.get(item.identity, 0) == item.number

        start = next((n for n, item in enumerate(before) if not stands(item)), len(before))
        self.cut(start)
        self._numbers = {item.identity: item.number for item in self.items} | dict(numbers)
        self._highest = max([highest, *self.numbered])
        self.extend([msgspec.structs.replace(item, number=0) for item in before[start:]])
        changed = (n for n in range(start, len(before)) if before[n].number != self.items[n].number)
        return next(changed, len(before))

    def _number(self, identity: int, shown: Collection[int]) -> int:
        """An item's number. Releases up to 0.2.0 could put one on record for two items."""
        number = self._shown.get(identity) or self._numbers.get(identity, 0)
        if (
            not number
            or number in self.numbered
            or (number in shown and identity not in self._shown)
        ):
            number = self._highest = self._highest + 1
        self._numbers[identity] = number
        return number

    def _identify(self, item: Item) -> int:
        content = fingerprint(item.kind, item.key, item.tool, item.arguments, item.text)
        self._contents.append(content)
        self._repeats[content] += 1
        return fingerprint(str(content), str(self._repeats[content]))

    def _append(self, item: Item) -> None:
        last = self.items[-1] if self.items else None
        continues = last is not None and last.kind != "user" and last.step == item.step
        begins_step = item.kind != "user" and not (continues or item.late)
        self.steps.append((self.steps[-1] if self.steps else 0) + begins_step)
        if item.kind == "user":
            self.inputs.append(len(self.items))
        if item.number:
            self.numbered[item.number] = item
        self.branches.append(fingerprint(str(self.branches[-1:]), str(item.identity)))
        self.position[item.identity] = len(self.items)
        self.items.append(item)
