"""Maps a JSON document: its fields with their usual values, and the records that stand out."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ctxkeep.common.digest.lines import cues, templates
from ctxkeep.common.digest.lines.cues import LineKind
from ctxkeep.common.digest.lines.quotation import count_note
from ctxkeep.common.digest.lines.reader import shortened
from ctxkeep.common.digest.maps import json_values
from ctxkeep.common.digest.maps.json_names import (
    MOST_KEYS,
    WIDEST_RECORD,
    record_with,
    short,
    step,
    top_records,
    value_at,
)
from ctxkeep.common.digest.maps.json_values import Document, JsonPath, written
from ctxkeep.common.digest.maps.overview import URGENT, Overview, Row, offset_mark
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

_BAD = frozenset({"error", "fatal", "critical", "panic", "fail", "failed", "failure"})
_MOST_FIELDS = 2000
_MOST_DISTINCT = 200
_MOST_NUMBERS = 4  # with more values, a number is a measure and not a state
_MOST_NOTABLE = 25
_MOST_CLASSIFIED = 3000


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
    """Map the document. Its outer records are named, then errors, rare values and fields."""
    fields: dict[str, _JsonField] = {}
    _gather(document.value, (), "", fields)
    rows: list[tuple[JsonPath, str, float]] = []
    for rank, (path, count) in enumerate(_notable(document, fields)):
        record, text = record_with(document.value, path)
        note = count_note(count, output.language, exact=True)
        rows.append((record, text + note, URGENT if rank < 4 else 3 + rank / 4))
    notable = {path for path, _, _ in rows}
    siblings: Counter[str] = Counter()
    for name, found in fields.items():
        parent = name.removesuffix(step(found.first[-1])) if found.first else ""
        siblings[parent] += 1
        if siblings[parent] > MOST_KEYS:  # its keys are data too, though each object has few
            continue
        order = 0.5 + len(found.first) + (len(found.values) == 1 and found.count > 1) * 2
        rows.append((found.first, f"{name or '.'}: {_described(found, output.language)}", order))
    named = list(top_records(document.value, output.limit - output.room))
    places = json_values.locate(document, [p for p, _ in named] + [p for p, _, _ in rows])
    is_one_line = not document.is_lines and places[()].first == places[()].last

    def row(path: JsonPath, text: str, order: float = 0) -> Row:
        first, last, offset = places[path]
        return Row(
            first,
            last,
            offset_mark(output, offset) + text if is_one_line and path in records else text,
            order,
        )

    overview, records = Overview(output), {path for path, _ in named} | notable
    for part in (parts := [row(*each) for each in named]):
        overview.add_part(part.first, part.last, part.text)
    for detail in (*(row(*each) for each in rows), *_around(document)):
        overview.add_detail(detail)
    more_room = sum(len(part.text) for part in parts)
    return overview.write(WHAT(output.language, fields=len(fields)), more_room=more_room)


def _gather(value: Any, path: JsonPath, name: str, fields: dict[str, _JsonField]) -> None:
    if len(path) > 30:
        return
    if isinstance(value, dict) and len(value) <= MOST_KEYS:
        for key, member in value.items():
            _gather(member, (*path, key), name + step(key), fields)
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
        text = short(value)
        found.is_numeric = isinstance(value, json_values.Number)
        found.values[text] += 1
        found.places.setdefault(text, path)


def _described(found: _JsonField, language: str) -> str:
    if found.keys:
        keys = ", ".join(map(written, found.keys))
        return KEYS(language, count=found.members, keys=shortened(keys, WIDEST_RECORD))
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
    rare += seldom if len(seldom) <= MOST_KEYS else []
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
            beside = value_at(document.value, path[:-1])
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


def _around(document: Document) -> Iterator[Row]:
    """The lines of other text before and after the document."""
    if document.is_lines:
        return
    before, after = document.text[: document.start], document.text[document.end :]
    last = document.text.count("\n", 0, document.end) + 1
    for first, text in (1, before), (last, after):
        for number, row in enumerate(text.split("\n"), first):
            if row.strip():
                yield Row(number, number, shortened(row, WIDEST_RECORD), URGENT)
