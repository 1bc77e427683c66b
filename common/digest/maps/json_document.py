"""Maps a JSON document: its fields with their usual values, and the records that stand out."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ctxkeep.common.digest.lines import cues, templates
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.quotation import count_note
from ctxkeep.common.digest.lines.reader import shortened
from ctxkeep.common.digest.maps import json_values
from ctxkeep.common.digest.maps.json_values import Document, JsonPath, written
from ctxkeep.common.digest.maps.overview import URGENT, Overview, Row
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.runs import problems
from ctxkeep.common.text.phrase import Phrase

WHAT = Phrase(
    "JSON with {fields} fields; [] stands for any item, * for any key",
    "JSON，共 {fields} 个字段；[] 表示任一元素，* 表示任一键",
)
ITEMS = Phrase("{count} items", "{count} 个元素")
KEYS = Phrase("{count} keys: {keys}", "{count} 个键：{keys}")
VARIED = Phrase("{count} values, such as {example}", "{count} 个值，例如 {example}")

_NAMES = (
    "name",
    "id",
    "filePath",
    "path",
    "file",
    "filename",
    "title",
    "fullName",
    "nodeid",
    "key",
)
_MESSAGES = ("message", "msg", "reason")
_BAD = frozenset({"error", "fatal", "critical", "panic", "fail", "failed", "failure"})
_PLAIN_KEY = re.compile(r"[^\W\d]\w*$")
_MOST_KEYS = 30  # an object with more is a table of records, and its keys are data
_MOST_FIELDS = 2000
_MOST_DISTINCT = 200
_MOST_NUMBERS = 4  # with more values, a number is a measure and not a state
_MOST_NOTABLE = 25
_MOST_CLASSIFIED = 3000
_WIDEST_VALUE = 100
_WIDEST_RECORD = 300


@dataclass
class _JsonField:
    """The values at paths that differ only in which item or record they are in."""

    first: JsonPath
    count: int = 0
    values: Counter[str] = field(default_factory=Counter)
    places: dict[str, JsonPath] = field(default_factory=dict)  # where each value is first
    is_numeric: bool = False
    members: int = 0
    keys: list[str] | None = None  # some keys, if it is a table of records


def digest(output: LongOutput, document: Document) -> str:
    """Map the document. Errors and rare values come first, then the fields from the outside in."""
    fields: dict[str, _JsonField] = {}
    _gather(document.value, (), "", fields)
    rows: list[tuple[JsonPath, str, float]] = []
    for rank, (path, count) in enumerate(_notable(document, fields)):
        record, text = _record(document.value, path)
        note = count_note(count, output.language, exact=True)
        rows.append((record, text + note, 0 if rank < 4 else 3 + rank / 4))
    siblings: Counter[str] = Counter()
    for name, found in fields.items():
        parent = name.removesuffix(_step(found.first[-1])) if found.first else ""
        siblings[parent] += 1
        if siblings[parent] > _MOST_KEYS:  # its keys are data too, though each object has few
            continue
        order = 0.5 + len(found.first) + (len(found.values) == 1 and found.count > 1) * 2
        rows.append((found.first, f"{name or '.'}: {_described(found, output.language)}", order))
    lines = json_values.locate(document, [path for path, _, _ in rows])
    overview = Overview(output)
    for path, text, order in rows:
        overview.add_detail(Row(*lines[path], text, order))
    for row in _around(document):
        overview.add_detail(row)
    return overview.write(WHAT(output.language, fields=len(fields)))


def _gather(value: Any, path: JsonPath, name: str, fields: dict[str, _JsonField]) -> None:
    if len(path) > 30:
        return
    if isinstance(value, dict) and len(value) <= _MOST_KEYS:
        for key, member in value.items():
            _gather(member, (*path, key), name + _step(key), fields)
        return
    if (found := fields.get(name)) is None:
        if len(fields) == _MOST_FIELDS:
            return
        found = fields[name] = _JsonField(path)
    found.count += 1
    if isinstance(value, dict):
        found.members += len(value)
        found.keys = found.keys or list(value)[:200]
        for key, member in value.items():
            _gather(member, (*path, key), f"{name}.*", fields)
    elif isinstance(value, list):
        found.members += len(value)
        for index, member in enumerate(value):
            _gather(member, (*path, index), f"{name}[]", fields)
    elif len(found.values) <= _MOST_DISTINCT:
        text = _short(value)
        found.is_numeric = isinstance(value, json_values.Number)
        found.values[text] += 1
        found.places.setdefault(text, path)


def _described(found: _JsonField, language: str) -> str:
    if found.keys:
        keys = ", ".join(map(written, found.keys))
        return KEYS(language, count=found.members, keys=shortened(keys, _WIDEST_RECORD))
    if not found.values:
        return ITEMS(language, count=found.members)
    if len(found.values) > 6 or 1 < found.count == len(found.values):
        return VARIED(language, count=found.count, example=next(iter(found.values)))
    counted = (f"{value} ×{count}" for value, count in found.values.most_common())
    return ", ".join(counted) if found.count > 1 else next(iter(found.values))


def _notable(document: Document, fields: dict[str, _JsonField]) -> list[tuple[JsonPath, int]]:
    """One path for each record that has an error or a rare value or field, with its count."""
    rare = [
        (found.places[value], found.values[value])
        for found in fields.values()
        if len(found.values) <= (_MOST_NUMBERS if found.is_numeric else _MOST_DISTINCT)
        for value in templates.rare_values(found.values)
    ]
    seldom = [
        (found.first, found.count) for name, found in fields.items() if _is_seldom(name, fields)
    ]
    rare += seldom if len(seldom) <= _MOST_KEYS else []
    records: dict[JsonPath, tuple[JsonPath, int]] = {}
    votes = Counter(path[:-1] for path, _ in rare)
    rare.sort(key=lambda entry: (entry[1], -votes[entry[0][:-1]]))
    for path, count in [*list(_errors(document))[: _MOST_NOTABLE // 2], *rare]:
        records.setdefault(path[:-1], (path, count))
    return list(records.values())[:_MOST_NOTABLE]


def _is_seldom(name: str, fields: dict[str, _JsonField]) -> bool:
    """Whether a field is a scalar that few of many records have."""
    collections = (fields.get(name[: step.start()]) for step in re.finditer(r"\[\]|\.\*", name))
    records = max((found.members for found in collections if found), default=0)
    return bool(fields[name].values) and 25 * fields[name].count <= records


def _errors(document: Document) -> Iterator[tuple[JsonPath, int]]:
    """The first one-line string of each sort that reads as an error, the rarest first."""
    counts: Counter[str] = Counter()
    firsts: dict[str, JsonPath] = {}
    words = re.compile("|".join(cues.LOUD_WORDS))
    classified = 0
    for path, value in json_values.strings(document.value):
        if not value or "\n" in value:
            continue
        start = value[:300].lower()
        if path[-1] in ("error", "err") or start in _BAD:
            beside = _at(document.value, path[:-1])
            said = beside.get("message") or beside.get("msg") if isinstance(beside, dict) else ""
            sort = problems.sort_of(
                f"{path[-1]} {value[:200]} {said if isinstance(said, str) else ''}"
            )
        elif classified < _MOST_CLASSIFIED and words.search(start):
            classified += 1
            if cues.classify(value[:300]) is not LineKind.FAILURE:
                continue
            sort = problems.sort_of(value)
        else:
            continue
        counts[sort] += 1
        firsts.setdefault(sort, path)
    return ((firsts[sort], counts[sort]) for sort in sorted(counts, key=counts.__getitem__))


def _record(root: Any, path: JsonPath) -> tuple[JsonPath, str]:
    """The object that holds a value, described by its path, its owners' names and its scalars."""
    holder = _at(root, path[:-1])
    names = [name for depth in range(1, len(path) - 1) if (name := _name(_at(root, path[:depth])))]
    owners = f" ({', '.join(dict.fromkeys(names[:3]))})" if names else ""
    if not isinstance(holder, dict) or len(holder) > _MOST_KEYS:
        return path, f"{_spelled(path)}{owners} = {_short(_at(root, path), _WIDEST_RECORD)}"
    keys = dict.fromkeys(
        [path[-1], *(key for key in (*_NAMES, *_MESSAGES) if key in holder), *holder]
    )
    members, size = [], 0
    for key in keys:
        if not isinstance(holder[key], dict | list) and size < _WIDEST_RECORD:
            widest = 2 * _WIDEST_VALUE if key in (path[-1], *_MESSAGES) else _WIDEST_VALUE // 2
            members.append(f"{_short(key)}: {_short(holder[key], widest)}")
            size += len(members[-1])
    members += ["…"] * (len(members) < len(holder))
    return path[:-1], f"{_spelled(path[:-1])}{owners} = {{{', '.join(members)}}}"


def _name(value: Any) -> str:
    """What an object calls itself, there or in an object inside it such as `metadata`."""
    if not isinstance(value, dict) or len(value) > _MOST_KEYS:
        return ""
    for holder in (value, *(member for member in value.values() if isinstance(member, dict))):
        for key in _NAMES:
            if isinstance(name := holder.get(key, holder.get(key.title())), str):
                return _short(name)
    return ""


def _around(document: Document) -> Iterator[Row]:
    """The lines of other text before and after the document."""
    before, after = document.text[: document.start], document.text[document.end :]
    last = document.text.count("\n", 0, document.end) + 1
    for first, text in (1, before), (last, after):
        for number, row in enumerate(text.split("\n"), first):
            if row.strip():
                yield Row(number, number, shortened(row, _WIDEST_RECORD), URGENT)


def _at(value: Any, path: JsonPath) -> Any:
    for key in path:
        value = value[key]
    return value


def _short(value: Any, most: int = _WIDEST_VALUE) -> str:
    return shortened(written(value[: most + 1] if type(value) is str else value), most)


@lru_cache(256)
def _step(key: str | int) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    return f".{key}" if len(key) < _WIDEST_VALUE and _PLAIN_KEY.match(key) else f"[{_short(key)}]"


def _spelled(path: JsonPath) -> str:
    return "".join(map(_step, path)) or "."
