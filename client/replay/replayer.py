"""Runs a saved conversation through a keeper, request by request, and adds up the net bill.

Both sides pay for the host's prompt, for cache writes and for expiry. Ours also pays for our tools'
schemas, and for each miss: the agent fetches the text that it lacks, and the request is made again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

from msgspec.structs import replace

from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.size import size
from ctxkeep.conversation.edits import Edits
from ctxkeep.conversation.formats import Reading, common_start
from ctxkeep.conversation.formats.detection import FORMATS, accepting
from ctxkeep.conversation.items import BYTES_PER_TOKEN, CALL_BYTES, Item
from ctxkeep.conversation.keeper import Keeper
from ctxkeep.conversation.tool_rules import RELEASE_TOOL
from ctxkeep.replay import misses
from ctxkeep.replay.bill import BilledRequest, BillMeter
from ctxkeep.replay.recording import Recording, Stretch

USUAL_PROMPT = 20_000  # tokens of a coding agent's system prompt and tools


@dataclass
class ReplayResult:
    """What a replay found. Bills are in tokens of uncached input."""

    prompt: float  # tokens
    untouched: list[BilledRequest] = field(default_factory=list)
    prepared: list[BilledRequest] = field(default_factory=list)  # each with its second try
    output: float = 0  # the bill for it
    fetch_output: float = 0  # and for the calls that fetch what was missed
    misses: int = 0
    edits: int = 0
    hidden_edits: int = 0
    bound: bool = False


def run(recording: Recording, keeper: Keeper, schemas: int, signed: bool = False) -> ReplayResult:
    """Replay a recording. `schemas` is the bytes of our tools; `signed` takes every step as so."""
    readings = [read(stretch) for stretch in recording.stretches]
    replayer = _Replayer(keeper, _prompt(recording, readings), schemas)
    for stretch, reading in zip(recording.stretches, readings, strict=True):
        items = [
            replace(i, signed=True) if signed and i.kind != "user" else i for i in reading.items
        ]
        for start, step in steps_of(items):
            if start and step[0].step >= stretch.inherited:
                replayer.request(items[:start], step, stretch.times.get(step[0].step))
    if not replayer.outcome.untouched:
        raise BadInput("there is no assistant message, and so no request to replay")
    return replayer.outcome


class _Replayer:
    """Makes each request twice: as it was, and as the keeper would have it."""

    def __init__(self, keeper: Keeper, prompt: float, schemas: int) -> None:
        self.outcome = ReplayResult(prompt)
        self._keeper, self._tariff = keeper, keeper.tariff
        self._overhead = round(prompt * BYTES_PER_TOKEN) + schemas
        self._untouched = BillMeter(self._tariff, prompt)
        self._prepared = BillMeter(self._tariff, self._overhead / BYTES_PER_TOKEN)
        self._recorded: list[Item] = []
        self._lengths = [0]  # of the keeper's history, after so many recorded items
        self._now = 0.0
        self._text = lru_cache(maxsize=None)(whole_text)

    def request(self, history: list[Item], answer: list[Item], time: float | None) -> None:
        """Bill the request that had this history, and led to this answer."""
        outcome, tariff = self.outcome, self._tariff
        self._now = self._now if time is None else time
        self._follow(history)
        outcome.untouched.append(self._untouched.send(history, self._now))
        outcome.output += tariff.output * sum(map(_generated, answer)) / BYTES_PER_TOKEN
        outcome.bound |= tariff.binds and any(item.signed for item in answer)

        request = self._prepare()
        billed = self._prepared.send(request, self._now)
        used, texts = misses.uses(answer), list(map(self._text, history))
        held = misses.holders(used.lines | used.names, texts)
        missed = held.keys() - misses.holders(set(held), list(map(self._text, request))).keys()
        outcome.edits += bool(used.lines & held.keys())
        outcome.hidden_edits += bool(used.lines & missed)
        if missed:
            self._fetch([texts[place] for place in sorted({held[string] for string in missed})])
            again = self._prepared.send(self._prepare(), self._now)
            billed = BilledRequest(again.tokens, billed.bill + again.bill, billed.rewrote)
        outcome.prepared.append(billed)

    def _follow(self, history: list[Item]) -> None:
        """Give the keeper this history, with the fetches that came in the part that it had."""
        same = common_start(self._recorded, history)
        keep = self._lengths[same]
        self._keeper.update(history[same:], keep)
        self._lengths[same:] = range(keep, keep + len(history) - same + 1)
        self._recorded = history

    def _prepare(self) -> list[Item]:
        edits = self._keeper.plan(overhead=self._overhead, now=self._now)
        return edited(self._keeper.items, edits)

    def _fetch(self, texts: list[str]) -> None:
        self.outcome.misses += 1
        self.outcome.fetch_output += self._tariff.output * CALL_BYTES / BYTES_PER_TOKEN
        place, text = -self.outcome.misses, "\n".join(texts)  # a place that no message has
        fetch = Item(kind="tool", tool=RELEASE_TOOL, text=text, message=place, step=place)
        self._keeper.update([fetch], self._lengths[-1])
        self._lengths[-1] += 1


def read(stretch: Stretch) -> Reading:
    """The items of a stretch, in whichever format it has."""
    formats = [*FORMATS.values()]
    return accepting(formats, stretch.messages, formats[0], 0).read(stretch.messages, 0)


def _prompt(recording: Recording, readings: list[Reading]) -> float:
    """The tokens that start every request: what the first held besides its items."""
    reading = next((reading for reading in readings if reading.items), readings[0])
    if first := next((usage for usage in recording.usages.values() if usage.input), None):
        start = next((start for start, _ in steps_of(reading.items)), 0)
        known = sum(item.whole_size for item in reading.items[:start])
        return max(0, first.input - known / BYTES_PER_TOKEN)
    return USUAL_PROMPT + sum(reading.overheads.values()) / BYTES_PER_TOKEN


def steps_of(items: list[Item]) -> Iterator[tuple[int, list[Item]]]:
    """The items of each assistant message, with the position of the first."""
    start = 0
    for _, group in groupby(items, lambda item: item.step):
        step = list(group)
        if step[0].kind != "user" and not step[0].late:
            yield start, step
        start += len(step)


def edited(items: Sequence[Item], edits: Edits) -> list[Item]:
    """The items as the request shows them."""
    shown = {item.identity: item for item in items}
    unsigned = {new.item.step for new in edits.replacements if new.part == "signature"}
    for original, part, text, _ in edits.replacements:
        item = shown[original.identity]
        if part == "arguments":
            shown[item.identity] = replace(item, arguments=text)
        elif part == "media":
            shown[item.identity] = replace(item, media=0)
        elif part != "signature":
            shown[item.identity] = replace(item, text=text)
    for anchor, text, media, _ in edits.notes:
        item = shown[anchor.identity]
        count = item.media + sum(released.media for released in media)
        shown[item.identity] = replace(item, text=f"{text}\n{item.text}", media=count)
    return [
        replace(item, signed=False, text="" if item.kind == "thinking" else item.text)
        if item.signed and item.step in unsigned
        else item
        for item in shown.values()
    ]


def whole_text(item: Item) -> str:
    """All that a model reads of an item."""
    return f"{item.readable('arguments')}\n{item.text}" if item.arguments else item.text


def _generated(item: Item) -> int:
    """The bytes of an item that the model wrote."""
    return CALL_BYTES + size(item.arguments) if item.kind == "tool" else size(item.text)
