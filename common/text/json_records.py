"""Finds the records in a long line of JSON, or in a part of one, without reading all of it."""

import json
import re
from collections.abc import Iterator

from ctxkeep.common.text.normalise import Span

LONGEST_RECORD = 7000  # characters; a longer value is taken as the list of what is in it
_DEEPEST = 40
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
# All up to the next object or list: commas, keys, scalars, and the ends of those that were entered.
_BETWEEN = re.compile(r'(?:[\s,:\]}]++|"(?:[^"\\]++|\\.)*+"|[-+.\deE]++|true|false|null)*+')


def records_in(text: str) -> Iterator[Span]:
    """The outermost objects and lists that are short enough. It stops at what is not JSON."""
    position = entered = 0
    while entered < _DEEPEST:
        between = _BETWEEN.match(text, position)
        position = between.end() if between else position
        if not text.startswith(("{", "["), position):
            return
        try:
            length = _DECODER.raw_decode(text[position : position + LONGEST_RECORD])[1]
        except (ValueError, RecursionError):
            position, entered = position + 1, entered + 1
        else:
            yield position, position + length
            position, entered = position + length, 0
