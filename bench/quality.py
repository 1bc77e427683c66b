"""Scores the digest, search, folding and local screening on labelled data.

    python bench/quality.py build TASK SOURCE FILE.jsonl[.xz]
    python bench/quality.py TASK FILE.jsonl[.xz]

TASK is digest, search, replay or recall. `build` makes its records from a local copy of a public
set; docs/measurements.md says where each is published, and sets/selection.toml lists the records.
If the source lacks some, it writes the rest and exits with 1. Each record has an `id`, and:

    digest   `group`; `log`; `evidence`, the labelled lines
    search   `documents` with `id` and `text`; `queries` with `query`, `document` and `answers`
    replay   `messages`, as OpenAI chat messages; `times`
    recall   `messages`; `questions` with `question` and `evidence`, indexes into `messages`
"""

import json
import lzma
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from rig import scratch
from sets import Record
from sets.build import build

from ctxkeep import Client
from ctxkeep.common.text.clean import clean
from ctxkeep.conversation.tariffs import HOUR_LONG_CACHE
from ctxkeep.replay import replayer
from ctxkeep.replay.plugins import plugin_of
from ctxkeep.replay.savings import savings
from ctxkeep.replay.transcripts import from_messages

Figures = Iterator[tuple[str, float]]
ANTHROPIC = {"tariff": "anthropic", "cache_hit_price": 0.1, "model": "claude-opus-5-6"}
DEEPSEEK, HOUR = {"tariff": "deepseek"}, ANTHROPIC | HOUR_LONG_CACHE
# The host, the settings, and whether reasoning is taken to be signed.
REPLAYS = {
    "library, deepseek": ("library", DEEPSEEK, False),
    "library, anthropic": ("library", ANTHROPIC, False),
    "library, signed": ("library", ANTHROPIC, True),
    "library, signed, an hour": ("library", HOUR, True),
    "library, signed and kept": ("library", ANTHROPIC | {"keep_reasoning": True}, True),
    "claude, signed": ("claude", ANTHROPIC, True),
    "claude, signed, an hour": ("claude", HOUR, True),
    "pi, signed": ("pi", ANTHROPIC, True),
    "opencode, signed": ("opencode", ANTHROPIC, True),
    "dsh, signed": ("dsh", ANTHROPIC, True),
    "dsh, deepseek": ("dsh", DEEPSEEK, False),
    "codex, signed": ("codex", ANTHROPIC, True),
}


def holds(text: str, part: str) -> bool:
    return " ".join(clean(part).split()) in " ".join(text.split())


def digest(project: Path, records: list[Record]) -> Figures:
    for truncation in "smart", "head-tail":
        shares = []
        with Client(project, truncation=truncation) as ctx:
            for record in records:
                reply = ctx.digest(record["log"], failed=True).text
                shares.append(fmean(holds(reply, line) for line in record["evidence"]))
        yield f"{truncation}: failure lines shown", fmean(shares)
        yield f"{truncation}: logs with none shown", shares.count(0) / len(shares)


def search(project: Path, records: list[Record]) -> Figures:
    for record in records:
        (folder := project / record["id"]).mkdir()
        with Client(folder) as ctx:
            refs = {doc["id"]: ctx.index(doc["text"]).ref for doc in record["documents"]}
            results = [
                (
                    asked,
                    [
                        h.text
                        for h in ctx.search(asked["query"])
                        if h.ref == refs[asked["document"]]
                    ],
                )
                for asked in record["queries"]
            ]
        yield f"{record['id']}: right paragraph in three hits", fmean(bool(r) for _, r in results)
        answered = [
            any(holds(snippet, answer) for snippet in snippets for answer in asked["answers"])
            for asked, snippets in results
        ]
        yield f"{record['id']}: answer in its snippet", fmean(answered)


def recall(project: Path, records: list[Record]) -> Figures:
    shares = []
    with Client(project, screener_provider="local") as ctx:
        for record in records:
            chat = ctx.conversation(record["id"])
            for asked in record["questions"]:
                history = [*record["messages"], {"role": "user", "content": asked["question"]}]
                picks = [item.message for item in chat.select(history).screened]
                shares.append(fmean(turn in picks for turn in asked["evidence"]))
    yield "labelled turns among the 20 picks", fmean(shares)


def folding(project: Path, records: list[Record]) -> Figures:
    """The net figures of `ctxkeep replay`. Hosts are priced on the sessions of Claude Code."""
    with Client(project, screener_provider="local") as ctx:
        for name, (host, settings, signed) in REPLAYS.items():
            own = [r for r in records if host == "library" or r["id"].startswith("interactive")]
            inputs = sum(m["role"] == "user" for r in own for m in r["messages"]) - len(own)
            outcomes = []
            for record in own:
                plugin = plugin_of(ctx, host, f"{record['id']} {name}", **settings)
                outcomes.append(replayer.run(from_messages(record), plugin, signed))
            net = savings(outcomes)
            yield f"{name}: input bill saved", net.bill_saved / 100
            for lever, part in net.levers.items() if host != "library" else ():
                yield f"{name}: of that, {lever}", part / 100
            yield f"{name}: median conversation", net.median_saved / 100
            yield f"{name}: conversations that got dearer", net.dearer / len(own)
            yield f"{name}: with output", net.whole_saved / 100
            yield f"{name}: dearest bill", net.worst_bill
            yield f"{name}: requests with a miss", net.misses_per_100 / 100
            yield f"{name}: edits visible", net.edits_visible / 100
            if signed:
                yield f"{name}: later inputs without the reasoning", net.folds / max(1, inputs)


TASKS = {"digest": digest, "search": search, "replay": folding, "recall": recall}


def score(task: str, path: Path) -> None:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
        records = list(map(json.loads, file))
    with scratch() as project:
        for name, share in TASKS[task](project, records):
            print(f"{name:<58}{share:>7.1%}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["build", task, source, out] if task in TASKS:
            build(task, Path(source), Path(out))
        case [task, path] if task in TASKS:
            score(task, Path(path))
        case _:
            sys.exit(__doc__)
