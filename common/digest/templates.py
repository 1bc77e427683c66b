"""Groups lines that share a template, which tells routine lines from rare ones in any language.

A line's form is its words without those that hold a digit or a path. Its template is its form
without the words that few lines have.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ctxkeep.common.digest.transcript import WIDEST, Transcript

Value = TypeVar("Value", bound=Hashable)
Form = tuple[str, ...]

_DIGITS = b"0123456789"
_LARGE = 1 << 20  # bytes, past which the letters of hashes count as digits too
_WORD = re.compile(r"""[^\s,;:="'`‘’«»()\[\]{}<>，：]++""")
_VALUE = re.compile(r"[\d/\\]|\w\.\w")
_MOST_FORMS = 12_000
_MOST_REMEMBERED = 20_000
_MOST_WORDS = 24
_MOST_COMPARED = 50_000  # lines whose columns are compared
_FEWEST_ROUTINE = 5


@dataclass(slots=True)
class Template:
    """Lines that are alike."""

    first: int  # the number of the first
    count: int = 0
    others: tuple[int, ...] = ()  # a few more, which differ from the first in more than digits

    def meet(self, number: int) -> None:
        """Remember another line of this template, unless there are enough."""
        if number != self.first and len(self.others) < 2:
            self.others += (number,)


class Census(NamedTuple):
    """The templates of some output."""

    routine: list[Template]  # the commonest first
    rare: list[Template]  # the least like the rest first
    odd_cells: list[Template]  # other lines that have a rare value in a column, the rarest first
    complete: bool  # false if the output is too varied, and only its start was counted

    @property
    def odd(self) -> list[Template]:
        return self.rare + self.odd_cells

    @property
    def routine_share(self) -> float:
        routine = sum(template.count for template in self.routine)
        return routine / max(1, routine + sum(template.count for template in self.rare))


def census(transcript: Transcript) -> Census:
    """Count the lines by template."""
    forms, complete = _count_forms(transcript)
    total = sum(template.count for template in forms.values())
    frequency: Counter[str] = Counter()
    for form, template in forms.items():
        for word in set(form):
            frequency[word] += template.count
    fewest = max(_FEWEST_ROUTINE, min(total // 200, 50))
    keys = {form: _without_rare_words(form, frequency, fewest) for form in forms}
    sizes: Counter[Form] = Counter()
    for form, template in forms.items():
        sizes[keys[form]] += template.count
    merged: dict[Form, Template] = {}
    novelty: dict[int, int] = {}
    for form, template in forms.items():
        key = keys[form] if sizes[keys[form]] >= 2 * fewest else form  # a few may agree by chance
        if key not in merged:
            merged[key] = Template(template.first)
            novelty[template.first] = min((frequency[word] for word in form), default=total)
        merged[key].count += template.count
        for number in template.first, *template.others:
            merged[key].meet(number)
    routine = [template for template in merged.values() if template.count >= fewest]
    rare = [template for template in merged.values() if template.count < fewest]
    rare.sort(key=lambda template: (novelty[template.first], template.count))
    routine.sort(key=lambda template: -template.count)
    odd_cells = []
    if complete and transcript.length <= _MOST_COMPARED and len(rare) < total // 2:
        known = {template.first for template in rare}
        odd_cells = [odd for odd in _rare_cells(transcript) if odd.first not in known]
    return Census(routine, rare, odd_cells, complete)


def rare_values(counts: Counter[Value]) -> list[Value]:
    """The values that stand out where a few others make up nearly all."""
    total = counts.total()
    usual = [count for count in counts.values() if count > max(1, total // 25)]
    if total < 20 or len(usual) > 6 or sum(usual) < 0.9 * total:
        return []
    rare = [value for value, count in counts.items() if count <= max(1, total // 25)]
    return sorted(rare, key=counts.__getitem__) if len(rare) <= 8 else []


def _count_forms(transcript: Transcript) -> tuple[dict[Form, Template], bool]:
    """The lines by form, and whether all were counted."""
    forms: dict[Form, Template] = {}
    known: dict[bytes, Template] = {}  # by the line without its digits, which is quick to make
    digits = _DIGITS + b"abcdef" * (transcript.size > _LARGE)
    for segment in transcript.segments:
        if len(forms) > _MOST_FORMS:
            return forms, False
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        data = segment.data
        keys = data.translate(None, digits).split(b"\n")[: segment.last - segment.first + 1]
        rows: list[bytes] = []
        index = start = int(segment.resumes)
        for key, count in Counter(keys[start:]).items():
            if (template := known.get(key)) is None:
                rows, index = rows or data.split(b"\n"), keys.index(key, index)
                form = _form(rows[index][:WIDEST].decode(errors="ignore"))
                template = forms.setdefault(form, Template(segment.first + index))
                template.meet(segment.first + index)
                if len(key) <= WIDEST:
                    known[key] = template
            template.count += count
    forms.pop((), None)
    return forms, transcript.whole


def _form(row: str) -> Form:
    words = _WORD.findall(row)[:_MOST_WORDS]
    return _merged_runs([w if w.isalpha() or not _VALUE.search(w) else "#" for w in words])


def _without_rare_words(form: Form, frequency: Counter[str], fewest: int) -> Form:
    """The form with `*` for rare words; or as it is, if that would leave too little of it."""
    words = [word if frequency[word] >= fewest else "*" for word in form]
    rare = words.count("*")
    return form if rare > 2 * (len(words) - rare - words.count("#")) else _merged_runs(words)


def _merged_runs(words: list[str]) -> Form:
    return tuple(
        [word for word, before in zip(words, ["", *words], strict=False) if word != before]
    )


def _rare_cells(transcript: Transcript) -> Iterator[Template]:
    """Lines that have a rare value in a column, such as one status 500 among many of 200."""
    tables: defaultdict[int, list[list[str]]] = defaultdict(list)
    numbers: defaultdict[int, list[int]] = defaultdict(list)
    for number, row in transcript.rows():
        cells = row[:200].replace(",", " ").replace("|", " ").split()
        tables[len(cells)].append(cells)
        numbers[len(cells)].append(number)
    found: dict[int, Template] = {}
    for width, table in tables.items():
        for column in zip(*table, strict=True) if len(table) >= 50 else ():
            counts = Counter(column)
            for value in rare_values(counts):
                first = numbers[width][column.index(value)]
                found.setdefault(first, Template(first, counts[value]))
    return iter(sorted(found.values(), key=lambda template: template.count))
