"""Replays conversations through each framework's adapter, and through the framework's own tool.

    python bench/frameworks.py FILE.jsonl[.xz] [TARIFF...]

FILE is what `quality.py build replay` makes. TARIFF is deepseek, anthropic or signed. The bill is
net, as in `ctxkeep replay`. The frameworks' tools have no way back, so a miss is priced for them as
for ctxkeep: one fetch and one more request. They are not priced under signed reasoning, where the
provider would refuse their requests or drop the reasoning. A step's time is the median for the
requests of 400 to 600 items, in conversations that are joined to be so long.
"""

import json
import lzma
import sys
import time
from itertools import groupby, islice
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from framework_hooks import FRAMEWORKS, Framework, Hook
from quality import ANTHROPIC, DEEPSEEK
from rig import scratch

from ctxkeep import Client
from ctxkeep.conversation import Item, keeper
from ctxkeep.conversation.formats import common_start
from ctxkeep.conversation.history import History
from ctxkeep.conversation.render import notes
from ctxkeep.replay import replayer
from ctxkeep.replay.plugins import LIBRARY, Plugin
from ctxkeep.replay.savings import savings
from ctxkeep.replay.transcripts import from_messages

TARIFFS = {"deepseek": DEEPSEEK, "anthropic": ANTHROPIC, "signed": ANTHROPIC}
TIMED_ITEMS, JOINED = range(400, 601), 850  # items, and messages


class Shown:
    """The items of the requests that a hook gives, with its notes counted as text."""

    def __init__(self, framework: Framework) -> None:
        self.items: list[Item] = []
        self._history = History(framework.format)

    def read(self, request: list[Any]) -> list[Item]:
        with patch.object(notes, "own_text", str):
            self._history.read(request, self)
        return list(self.items)

    def update(self, items: list[Item], keep: int) -> None:
        self.items[keep:] = items


def through(framework: Framework, hook: Hook, times: list[float]) -> type:
    """A replayer whose requests are made by this hook."""
    known: list[list[Item]] = []
    messages: list[list[Any]] = []  # of each of those steps
    shown = Shown(framework)

    class Replayer(replayer.Replayer):
        def prepare(self, overhead: int) -> list[Item]:
            items = self.keeper.items
            steps = [list(step) for _, step in groupby(items, lambda i: (i.step, i.kind == "user"))]
            same = common_start(known, steps)
            known[same:], messages[same:] = steps[same:], map(framework.messages, steps[same:])
            history = [message for step in messages for message in step]
            with patch.object(keeper, "time") as clock:
                clock.time = lambda: self.now
                start = time.perf_counter()
                request = hook(history)
                times.extend([time.perf_counter() - start] * (len(items) in TIMED_ITEMS))
            return shown.read(request)

    return Replayer


def replay(ctx: Client, record: Any, tariff: str, name: str, tool: str, times: list[float]) -> Any:
    """One conversation through ctxkeep, through the framework's own tool, or through none."""
    framework, settings = FRAMEWORKS[name], TARIFFS[tariff]
    id, hook, schemas = f"{record['id']} {tariff} {name}", list, 0
    if tool == "ctxkeep":
        hook = framework.ours(id, client=ctx, **settings)
        schemas = len(json.dumps(ctx.conversation(id).tools()))
    elif tool:
        hook = framework.own[tool]()
    plugin, kind = (
        Plugin(LIBRARY, ctx.keeper(id, **settings), schemas),
        through(framework, hook, times),
    )
    return replayer.run(from_messages(record), plugin, tariff == "signed", kind=kind)


def joined(records: list[Any]) -> Any:
    """One long conversation, of the messages of the first few. It has no pauses."""
    messages = (message for record in records for message in record["messages"])
    return {"id": f"joined {records[0]['id']}", "messages": list(islice(messages, JOINED))}


def step_time(ctx: Client, records: list[Any], *how: str) -> float:
    times: list[float] = []
    for start in 0, len(records) // 3:
        replay(ctx, joined(records[start:]), *how, times)
    return 1000 * median(times or [float("nan")])


def bill(outcomes: list[replayer.ReplayResult]) -> float:
    return sum(request.bill for outcome in outcomes for request in outcome.prepared)


def main(path: Path, tariffs: list[str]) -> None:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
        records = list(map(json.loads, file))
    print(f"{'':53}{'saved, %':>9}{'misses in 100':>15}{'edits visible':>15}{'step, ms':>10}")
    with scratch() as project, Client(project, screener_provider="local") as ctx:
        for tariff in tariffs:
            for name, framework in FRAMEWORKS.items():
                untouched = bill([replay(ctx, r, tariff, name, "", []) for r in records])
                for tool in "ctxkeep", *(framework.own if tariff != "signed" else ()):
                    outcomes = [replay(ctx, r, tariff, name, tool, []) for r in records]
                    net, saved = savings(outcomes), 100 * (1 - bill(outcomes) / untouched)
                    step = step_time(ctx, records, tariff, name, tool)
                    print(
                        f"{tariff:11}{name:15}{tool:27}{saved:>9.1f}{net.misses_per_100:>15.1f}"
                        f"{net.edits_visible:>15.1f}{step:>10.1f}",
                        flush=True,
                    )


if __name__ == "__main__":
    if not sys.argv[1:] or not set(sys.argv[2:]) <= TARIFFS.keys():
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:] or list(TARIFFS))
