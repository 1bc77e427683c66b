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
from ctxkeep.common.text.size import BYTES_PER_TOKEN, size
from ctxkeep.conversation.edits import Edits
from ctxkeep.conversation.formats import Reading, common_start
from ctxkeep.conversation.formats.detection import SHAPES, accepting
from ctxkeep.conversation.items import CALL_BYTES, Item
from ctxkeep.conversation.tool_rules import RELEASE_TOOL
from ctxkeep.replay import misses
from ctxkeep.replay.bill import BilledRequest, BillMeter
from ctxkeep.replay.plugins import Plugin
from ctxkeep.replay.recording import Recording, Stretch

USUAL_PROMPT = 20_000  # tokens of a coding agent's system prompt and tools
LEVERS = "digests", "references", "folds", "deferred tools", "our tools"
Seen = set[tuple[float, str, str, str]]  # requests, each by its time and the end of its answer


@dataclass
class ReplayResult:
    """What a replay found. Bills are in tokens of uncached input."""

    prompt: float  # tokens
    untouched: list[BilledRequest] = field(default_factory=list)
    prepared: list[BilledRequest] = field(default_factory=list)  # each with its second try
    saved: dict[str, float] = field(default_factory=lambda: dict.fromkeys(LEVERS, 0))
    output: float = 0  # the bill for it
    fetch_output: float = 0  # and for the calls that fetch what was missed
    misses: int = 0
    edits: int = 0
    hidden_edits: int = 0
    bound: bool = False


def run(
    recording: Recording,
    plugin: Plugin,
    signed: bool = False,
    seen: Seen | None = None,
    kind: "type[Replayer] | None" = None,
) -> ReplayResult:
    """Replay a recording. `signed` takes every step as so, and `kind` makes the requests.

    A fork repeats its parent's requests. Those in `seen` are not counted, and the others join it.
    """
    readings = [read(stretch) for stretch in recording.stretches]
    called = {item.tool for reading in readings for item in reading.items}
    replayer = (kind or Replayer)(plugin, _prompt(recording, readings), plugin.deferred(called))
    refreshes, seen, requests = sorted(recording.refreshes), set() if seen is None else seen, 0
    for stretch, reading in zip(recording.stretches, readings, strict=True):
        items = [
            replace(i, signed=True) if signed and i.kind != "user" else i for i in reading.items
        ]
        replayer.outcome.bound |= plugin.keeper.tariff.binds and any(i.signed for i in items)
        items = plugin.items(items)
        for start, step in steps_of(items):
            if start and (first := step[0]).step >= stretch.inherited:
                time, requests = stretch.times.get(first.step), requests + 1
                while refreshes and time and refreshes[0] < time:
                    replayer.refresh(refreshes.pop(0))
                name = time or 0, step[-1].key, step[-1].arguments[:200], step[-1].text[:200]
                replayer.request(items[:start], step, time, stretch.hidden, name not in seen)
                seen |= {name} if time and recording.host else set()
    if not requests:
        raise BadInput("there is no assistant message, and so no request to replay")
    return replayer.outcome


class Replayer:
    """Makes each request as it was, and as the plugin would have it, adding one lever at a time."""

    def __init__(self, plugin: Plugin, prompt: float, deferred: int) -> None:
        self.outcome = ReplayResult(prompt)
        self.keeper, self._tariff = plugin.keeper, plugin.keeper.tariff
        self._ours = plugin.schemas / BYTES_PER_TOKEN
        self._deferred = min(prompt, deferred / BYTES_PER_TOKEN)
        self._prompt = prompt + self._ours - self._deferred
        # Untouched, with digests, with references too, and with all that the plugin does.
        self._meters = [BillMeter(self._tariff, p) for p in (prompt, prompt, prompt, self._prompt)]
        self._refreshes = [0.0] * len(self._meters)  # their bills, since the last request
        self._refresh_price, self._refreshed = 0.0, 0.0
        self._on_arrival: dict[int, Item] = {}  # by identity, the results that were shortened then
        self._recorded: list[Item] = []
        self._lengths = [0]  # of the keeper's history, after so many recorded items
        self.now = 0.0
        self._text = lru_cache(maxsize=None)(whole_text)

    def refresh(self, time: float) -> None:
        """Bill a request by which the host renews the cache. It counts with the next."""
        for place, meter in enumerate(self._meters):
            self._refreshes[place] += meter.refresh(time)
        self._refresh_price += self._meters[0].prompt_price
        self._refreshed = time

    def request(
        self,
        history: list[Item],
        answer: list[Item],
        time: float | None,
        hidden: dict[int, int],
        counts: bool,
    ) -> None:
        """Bill the request that had this history, and led to this answer."""
        now = self.now = self.now if time is None else time
        outcome = self.outcome if counts else ReplayResult(0)
        overhead = round(self._prompt * BYTES_PER_TOKEN)
        overhead += sum(size for place, size in hidden.items() if place < answer[0].step)
        self._follow(history)
        request = self.prepare(overhead)
        requests = history, *self._on_arrival_only(), request
        billed = [m.send(r, now, hidden) for m, r in zip(self._meters, requests, strict=True)]
        bills = [one.bill + more for one, more in zip(billed, self._refreshes, strict=True)]
        price = self._meters[0].prompt_price + self._refresh_price
        self._refreshes, self._refresh_price = [0.0] * len(bills), 0
        if missed := self._missed(history, request, answer, outcome):
            self._fetch(missed, outcome)
            again = self._meters[-1].send(self.prepare(overhead), now, hidden)
            billed[-1], bills[-1] = billed[-1]._replace(tokens=again.tokens), bills[-1] + again.bill

        untouched, digested, referred, prepared = bills
        deferred, ours = price * self._deferred, -price * self._ours
        folds = referred - prepared - deferred - ours
        savings = untouched - digested, digested - referred, folds, deferred, ours
        for lever, saving in zip(LEVERS, savings, strict=True):
            outcome.saved[lever] += saving
        outcome.untouched.append(billed[0]._replace(bill=untouched))
        outcome.prepared.append(billed[-1]._replace(bill=prepared))
        outcome.output += self._tariff.output * sum(map(_generated, answer)) / BYTES_PER_TOKEN

    def _missed(
        self, history: list[Item], request: list[Item], answer: list[Item], outcome: ReplayResult
    ) -> list[str]:
        """The texts that the answer used and that the request lacked."""
        used, texts = misses.uses(answer), list(map(self._text, history))
        held = misses.holders(used.lines | used.names, texts)
        missed = held.keys() - misses.holders(set(held), list(map(self._text, request))).keys()
        outcome.edits += bool(used.lines & held.keys())
        outcome.hidden_edits += bool(used.lines & missed)
        return [texts[place] for place in sorted({held[string] for string in missed})]

    def _follow(self, history: list[Item]) -> None:
        """Give the keeper this history, with the fetches that came in the part that it had."""
        same = common_start(self._recorded, history)
        keep = self._lengths[same]
        self.keeper.update(history[same:], keep)
        self._lengths[same:] = range(keep, keep + len(history) - same + 1)
        self._recorded = history

    def prepare(self, overhead: int) -> list[Item]:
        """The request for the keeper's history, as the model would see it."""
        keeper = self.keeper
        edits = keeper.plan(overhead=overhead, now=self.now, refreshed=self._refreshed or None)
        for item, _, text, folded in edits.replacements:
            if not folded and item.identity not in self._on_arrival:
                self._on_arrival[item.identity] = replace(item, text=text)
        return edited(keeper.items, edits)

    def _on_arrival_only(self) -> tuple[list[Item], list[Item]]:
        """The request with no folds and no fetches: with digests, and with references too."""
        items, digests = [i for i in self.keeper.items if i.message >= 0], self.keeper.digests
        referred = [self._on_arrival.get(item.identity, item) for item in items]
        pairs = zip(items, referred, strict=True)
        return [short if item.identity in digests else item for item, short in pairs], referred

    def _fetch(self, texts: list[str], outcome: ReplayResult) -> None:
        outcome.misses += 1
        outcome.fetch_output += self._tariff.output * CALL_BYTES / BYTES_PER_TOKEN
        place, text = -len(self.keeper.items), "\n".join(texts)  # a place that no message has
        fetch = Item(kind="tool", tool=RELEASE_TOOL, text=text, message=place, step=place)
        self.keeper.update([fetch], self._lengths[-1])
        self._lengths[-1] += 1


def read(stretch: Stretch) -> Reading:
    """The items of a stretch, in whichever format it has."""
    shapes = [*SHAPES.values()]
    return accepting(shapes, stretch.messages, shapes[0], 0).read(stretch.messages, 0)


def _prompt(recording: Recording, readings: list[Reading]) -> float:
    """The tokens that start every request: what the first held besides its items."""
    pairs = list(zip(recording.stretches, readings, strict=True))
    stretch, reading = next((pair for pair in pairs if pair[1].items), pairs[0])
    if first := next((usage for usage in recording.usages.values() if usage.input), None):
        own = (step[0].step for _, step in steps_of(reading.items))
        end = next((message for message in own if message >= stretch.inherited), 0)
        known = sum(item.whole_size for item in reading.items if item.message < end)
        known += sum(size for place, size in stretch.hidden.items() if 0 <= place < end)
        return max(0, first.input - known / BYTES_PER_TOKEN)
    prompt = USUAL_PROMPT * BYTES_PER_TOKEN if recording.prompt is None else recording.prompt
    return (prompt + sum(reading.overheads.values())) / BYTES_PER_TOKEN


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
