"""Reads the item numbers out of a screening model's answer."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

_ARRAY = re.compile(r"\[[^\[\]]*\]")
_BARE_LIST = re.compile(r"#?\d+(?:[,\s]+#?\d+)*")


class Picks(NamedTuple):
    """The numbers that a model chose, or why its answer is of no use."""

    numbers: Sequence[int] = []
    failure: str = ""


def read_picks(answer: str, listed: Collection[int], most: int) -> Picks:
    """The integers in the answer's last array that are among the `listed` numbers."""
    answer = answer.rpartition("</think>")[2].strip()
    if _BARE_LIST.fullmatch(answer):
        answer = "[" + ",".join(re.findall(r"\d+", answer)) + "]"
    try:
        values = msgspec.json.decode(_ARRAY.findall(answer)[-1].replace("#", ""), type=list[object])
    except (IndexError, msgspec.DecodeError, RecursionError):
        return Picks(failure="not a list")
    numbers = [value for value in values if type(value) is int and value in listed]
    if values and not numbers:
        return Picks(failure="unknown numbers")
    return Picks(list(dict.fromkeys(numbers))[:most])
