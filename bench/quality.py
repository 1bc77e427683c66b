"""Scores the digest, search, folding and local screening on labelled data.

    python bench/quality.py digest|search|replay|recall FILE.jsonl[.xz]

docs/measurements.md describes the records, and the public data that they are made from.
"""

import json
import lzma
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from rig import scratch

from ctxkeep import Client
from ctxkeep.common.text.clean import clean
from ctxkeep.conversation import replay
from ctxkeep.conversation.formats import openai as messages

Record = dict[str, Any]
Figures = Iterator[tuple[str, float]]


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
    for foldable, price in product([None, ["result"]], [0.02, 0.1]):
        name = f"{'results only' if foldable else 'all parts'}, hit price {price}"
        bills, visible = [], []
        with Client(project, mode="release", screener_provider="local") as ctx:
            for record in records:
                chat = ctx.conversation(
                    f"{record['id']} {name}", cache_hit_price=price, foldable=foldable
                )

                bills.append(_bills(record["messages"], chat, price, visible))
        before, after = map(sum, zip(*bills, strict=True))
        yield f"{name}: bill saved", 1 - after / before
        yield f"{name}: dearest bill, of untouched", max(new / old for old, new in bills)
        yield f"{name}: edits visible", fmean(visible)


def _bills(saved: list[Record], chat: Any, price: float, visible: list[bool]) -> list[float]:
    """The bill untouched and in release mode. Adds a verdict on each edit to `visible`."""

    def prepare(history: list[Record]) -> Any:
        request = chat.prepare(history)
        visible.extend(_edit_visible(saved[len(history)], history, request))
        return request

    sides = zip(*replay.run(saved, prepare, price), strict=True)
    return [sum(request.bill for request in side) for side in sides]


def _arguments(message: Record) -> list[Record]:
    return [json.loads(call["function"]["arguments"]) for call in message.get("tool_calls") or ()]


def _edit_visible(answer: Record, history: list[Record], request: list[Record]) -> list[bool]:
    """Whether the lines that an edit replaces were still in the request. Empty if it is no edit."""
    replaced = [
        given.get("old_string") or given.get("oldText") or "" for given in _arguments(answer)
    ]
    lines = [line for line in map(str.strip, "\n".join(replaced).split("\n")) if len(line) >= 20]
    if not lines:
        return []
    whole, sent = (
        "\n".join(
            str(part)
            for message in side
            for part in [
                messages.text_of(message),
                *(v for a in _arguments(message) for v in a.values()),
            ]
        )
        for side in (history, request)
    )
    seen = [line in sent for line in lines if line in whole]
    return [all(seen)] if seen else []


TASKS = {"digest": digest, "search": search, "replay": folding, "recall": recall}

if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    with (lzma.open if sys.argv[2].endswith(".xz") else open)(sys.argv[2], "rb") as file:
        loaded = list(map(json.loads, file))
    with scratch() as scratch_project:
        for name, share in TASKS[sys.argv[1]](scratch_project, loaded):
            print(f"{name:<58}{share:>7.1%}")
