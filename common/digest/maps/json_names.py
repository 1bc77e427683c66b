"""Describes a JSON record in one row: its path, what it is called, and its short values."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ctxkeep.common.digest.lines.reader import shortened
from ctxkeep.common.digest.maps.json_values import JsonPath, written
from ctxkeep.common.digest.maps.overview import MOST_NAMED

MOST_KEYS = 30  # an object with more is a table of records, and its keys are data
_WIDEST_VALUE = 100
WIDEST_RECORD = 300
_NAMES = (
    "name",
    "title",
    "number",
    "id",
    "filePath",
    "path",
    "file",
    "filename",
    "fullName",
    "nodeid",
    "key",
)
_MESSAGES = "message", "msg", "reason"
_NAMING_KEY = re.compile(r"(?i)(?:name|title|subject|summary|label)$")
_PLAIN_KEY = re.compile(r"[^\W\d]\w*$")
_DEEPEST_LIST = 4  # keys above a list of records, as in `data.repository.issues.nodes`
_NARROWEST = 40  # characters for a record, with which naming it is still of use


def top_records(root: Any, room: int) -> Iterator[tuple[JsonPath, str]]:
    """A row for each of the outermost records, of every list that is short enough."""
    lists, count = [], 0
    for path, members in sorted(_lists(root, ()), key=lambda found: (len(found[0]), len(found[1]))):
        if 0 < len(members) <= MOST_NAMED and (count + len(members)) * _NARROWEST * 2 <= room:
            lists.append((path, members))
            count += len(members)
    for path, members in lists:
        width = min(WIDEST_RECORD // 2, room // (2 * count))
        alike = _alike(list(members.values()))
        for key, member in members.items():
            yield (*path, key), f"{_spelled((*path, key))}: {_outline(member, alike, width)}"


def _lists(value: Any, path: JsonPath) -> Iterator[tuple[JsonPath, dict[Any, Any]]]:
    """The outermost collections, each with its members by index or by key."""
    if isinstance(value, list):
        if len(value) <= MOST_NAMED and (not path or any(isinstance(m, dict) for m in value)):
            yield path, dict(enumerate(value))
    elif isinstance(value, dict) and len(value) > MOST_KEYS:
        yield path, value
    elif isinstance(value, dict):
        if not path:  # its other members have rows as fields
            yield (
                path,
                {k: m for k, m in value.items() if isinstance(m, dict) and len(m) <= MOST_KEYS},
            )
        for key, member in value.items() if len(path) < _DEEPEST_LIST else ():
            yield from _lists(member, (*path, key))


def _alike(records: list[Any]) -> set[str]:
    """The keys whose value is the same in all of several records."""
    if len(records) < 3 or not all(isinstance(record, dict) for record in records):
        return set()
    return {key for key, value in records[0].items() if all(r.get(key) == value for r in records)}


def _outline(record: Any, alike: set[str], width: int) -> str:
    """A record's names, and then its shortest values."""
    if isinstance(record, list):
        scalars = [short(m) for m in record[:8] if not isinstance(m, dict | list)]
        return shortened(f"[{', '.join(scalars + ['…'] * (len(scalars) < len(record)))}]", width)
    if not isinstance(record, dict):
        return short(record, width)
    texts = {
        k: short(v) for k, v in record.items() if k not in alike and not isinstance(v, dict | list)
    }
    naming = [key for key in texts if key in _NAMES or _NAMING_KEY.search(key)]
    inner = "" if naming else _name(record)
    members, size = list[str](), len(inner)
    for key in sorted(texts, key=lambda key: (key not in naming, len(texts[key]))):
        size += len(member := f"{short(key)}: {texts[key]}")
        if size <= (WIDEST_RECORD - _WIDEST_VALUE // 2 if key in naming else width) or not members:
            members.append(member)
    members += ["…"] * (len(members) < len(record))
    return f"{inner} {{{', '.join(members)}}}".lstrip()


def record_with(root: Any, path: JsonPath) -> tuple[JsonPath, str]:
    """The object that holds a value, described by its path, its owners' names and its scalars."""
    holder = value_at(root, path[:-1])
    names = [
        name for depth in range(1, len(path) - 1) if (name := _name(value_at(root, path[:depth])))
    ]
    owners = f" ({', '.join(dict.fromkeys(names[:3]))})" if names else ""
    if not isinstance(holder, dict) or len(holder) > MOST_KEYS:
        return path, f"{_spelled(path)}{owners} = {short(value_at(root, path), WIDEST_RECORD)}"
    keys = dict.fromkeys(
        [path[-1], *(key for key in (*_NAMES, *_MESSAGES) if key in holder), *holder]
    )
    members, size = [], 0
    for key in keys:
        if not isinstance(holder[key], dict | list) and size < WIDEST_RECORD:
            widest = 2 * _WIDEST_VALUE if key in (path[-1], *_MESSAGES) else _WIDEST_VALUE // 2
            members.append(f"{short(key)}: {short(holder[key], widest)}")
            size += len(members[-1])
    members += ["…"] * (len(members) < len(holder))
    return path[:-1], f"{_spelled(path[:-1])}{owners} = {{{', '.join(members)}}}"


def _name(value: Any) -> str:
    """What an object calls itself, there or in an object inside it such as `metadata`."""
    if not isinstance(value, dict) or len(value) > MOST_KEYS:
        return ""
    for holder in (value, *(member for member in value.values() if isinstance(member, dict))):
        for key in _NAMES:
            if isinstance(name := holder.get(key, holder.get(key.title())), str):
                return short(name)
    return ""


def value_at(value: Any, path: JsonPath) -> Any:
    for key in path:
        value = value[key]
    return value


def short(value: Any, most: int = _WIDEST_VALUE) -> str:
    return shortened(written(value[: most + 1] if type(value) is str else value), most)


@lru_cache(256)
def step(key: str | int) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    return f".{key}" if len(key) < _WIDEST_VALUE and _PLAIN_KEY.match(key) else f"[{short(key)}]"


def _spelled(path: JsonPath) -> str:
    return "".join(map(step, path)) or "."
