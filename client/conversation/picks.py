"""Reads the item numbers out of a screening model's answer."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

_ARRAY = re.compile(r"\[[^\[\]]*\]")
_INTEGER = re.compile(r" ?[0-9]{1,9} ?")
_THINKING = r"(?:think|thinking|thought|reasoning)"
_THINKING_STARTS = re.compile(rf"<{_THINKING}>|\[{_THINKING}\]", re.IGNORECASE)
_THINKING_ENDS = re.compile(rf"</{_THINKING}>|\[/{_THINKING}\]", re.IGNORECASE)
_BARE_LIST = re.compile(r"#?\d+(?:[,\s]+#?\d+)*")


class Picks(NamedTuple):
    """The numbers that a model chose, or why its answer is of no use."""

    numbers: Sequence[int] = []
    failure: str = ""


def read_picks(answer: str, listed: Collection[int], most: int) -> Picks:
    """The integers in the answer's last array that are among the `listed` numbers."""
    answer = _THINKING_ENDS.split(answer)[-1].strip()
    if _THINKING_STARTS.search(answer):
        return Picks(failure="cut off")
    if _BARE_LIST.fullmatch(answer):
        answer = "[" + ",".join(re.findall(r"\d+", answer)) + "]"
    try:
        values = msgspec.json.decode(_ARRAY.findall(answer)[-1].replace("#", ""), type=list[object])
    except (IndexError, msgspec.DecodeError, RecursionError):
        return Picks(failure="not a list")
    integers = (int(str(value)) for value in values if _INTEGER.fullmatch(str(value)))
    numbers = [number for number in integers if number in listed]
    if values and not numbers:
        return Picks(failure="unknown numbers")
    return Picks(list(dict.fromkeys(numbers))[:most])
