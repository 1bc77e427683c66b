"""Reads LoCoMo, the long dialogues, from a clone of snap-research/locomo or its locomo10.json."""

import json
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from sets import SELECTION, Record

IDS: list[str] = SELECTION["recall"]
_ADVERSARIAL = 5  # the category of questions that the dialogue does not answer


def records(source: Path) -> Iterator[Record]:
    """The selected dialogues, with the questions that name a turn of theirs."""
    file = source / "data/locomo10.json" if source.is_dir() else source
    for sample in json.loads(file.read_bytes()):
        if sample["sample_id"] in IDS:
            dialogue = sample["conversation"]
            turns = list(_turns(dialogue))
            messages = [_message(turn, dialogue["speaker_a"]) for turn in turns]
            questions = list(_questions(sample["qa"], turns))
            yield {"id": sample["sample_id"], "messages": messages, "questions": questions}


def _turns(dialogue: Record) -> Iterator[Record]:
    for number in count(1):
        if (session := dialogue.get(f"session_{number}")) is None:
            return
        yield from session


def _message(turn: Record, user: str) -> Record:
    role = "user" if turn["speaker"] == user else "assistant"
    return {"role": role, "content": f"{turn['speaker']}: {turn['text']}"}


def _questions(labels: list[Record], turns: list[Record]) -> Iterator[Record]:
    places = {turn["dia_id"]: place for place, turn in enumerate(turns)}
    for asked in labels:
        named = re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))  # a string may name several
        evidence = [places[id] for id in named if id in places]
        if evidence and asked["category"] != _ADVERSARIAL:
            yield {"question": asked["question"], "evidence": evidence}
