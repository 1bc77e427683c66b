"""Groups lines that share a template, which tells routine lines from rare ones in any language.

A line's form is its words without those that hold a digit or a path. Its template is its form
without the words that few lines have.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

from ctxkeep.common.digest.lines.reader import WIDEST, LineReader

Value = TypeVar("Value", bound=Hashable)
Form = tuple[str, ...]

_DIGITS = b"0123456789"
_LARGE = 1 << 20  # bytes, past which the letters of hashes count as digits too
_SEPARATORS = b"""\t\v\f,;:="'`()[]{}<>"""
_AS_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_OTHER_SEPARATORS = "‘’«»，：\xa0\u3000"
# A space, and a word with a digit, a slash or an inner dot: one that goes on past all else.
_VALUE = re.compile(r" [^ \n\d/\\.]*+(?:(?:(?<!\w)\.|\.(?!\w))[^ \n\d/\\.]*+)*+[^ \n]++")
_MOST_FORMS = 12_000
_MOST_REMEMBERED = 4 << 20  # bytes of lines whose templates are remembered
_ENTRY = 100  # bytes that a dictionary takes for each of them
_MOST_WORDS = 24
_MOST_COMPARED = 50_000  # lines whose columns are compared
_FEWEST_ROUTINE = 5
_MOST_LISTED = 100  # lines of one template whose numbers are kept
_MOST_EXCEPTIONS = 150
_FAR_FEWER = 8  # times


@dataclass(slots=True)
class Template:
    """Lines that are alike."""

    first: int  # the number of the first
    count: int = 0
    lines: list[int] = field(default_factory=list)  # the numbers of all, if they are few


@dataclass
class Census:
    """The templates of some output."""

    reader: LineReader
    routine: list[Template]  # the commonest first
    rare: list[Template]  # the least like the rest first
    complete: bool  # false if the output is too varied, and only its start was counted

    @cached_property
    def odd_cells(self) -> list[Template]:
        """Other lines that have a rare value in a column, the rarest first."""
        lines = sum(template.count for template in self.routine + self.rare)
        too_varied = not self.complete or len(self.rare) >= lines // 2
        if too_varied or self.reader.length > _MOST_COMPARED:
            return []
        known = {template.first for template in self.rare}
        return [odd for odd in _rare_cells(self.reader) if odd.first not in known]

    @property
    def odd(self) -> list[Template]:
        return self.rare + self.odd_cells

    @cached_property
    def exceptions(self) -> list[Template]:
        """Templates with far fewer lines than the commonest, as many as can be listed in full."""
        if not (self.routine and self.complete) or len(self.rare) > _MOST_EXCEPTIONS:
            return []
        most = min(_MOST_LISTED, self.routine[0].count // _FAR_FEWER)
        few = [template for template in self.odd + self.routine if template.count <= most]
        few.sort(key=lambda template: template.count)
        totals = accumulate(template.count for template in few)
        return [each for each, total in zip(few, totals, strict=True) if total <= _MOST_EXCEPTIONS]

    @property
    def routine_share(self) -> float:
        routine = sum(template.count for template in self.routine)
        return routine / max(1, routine + sum(template.count for template in self.rare))


def census(reader: LineReader) -> Census:
    """Count the lines by template."""
    forms, complete = _count_forms(reader)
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
        merged[key].lines += template.lines if merged[key].count <= _MOST_LISTED else []
    routine = [template for template in merged.values() if template.count >= fewest]
    rare = [template for template in merged.values() if template.count < fewest]
    rare.sort(key=lambda template: (novelty[template.first], template.count))
    routine.sort(key=lambda template: -template.count)
    return Census(reader, routine, rare, complete)


def rare_values(counts: Counter[Value]) -> list[Value]:
    """The values that stand out where a few others make up nearly all."""
    total = counts.total()
    usual = [count for count in counts.values() if count > max(1, total // 25)]
    if total < 20 or len(usual) > 6 or sum(usual) < 0.9 * total:
        return []
    rare = [value for value, count in counts.items() if count <= max(1, total // 25)]
    return sorted(rare, key=counts.__getitem__) if len(rare) <= 8 else []


def _count_forms(reader: LineReader) -> tuple[dict[Form, Template], bool]:
    """The lines by form, and whether all were counted."""
    forms: dict[Form, Template] = {}
    by_key: dict[bytes, Template] = {}  # a key is a line without its digits, which is quick to make
    by_words: dict[str, Template] = {}
    digits, remembered = _DIGITS + b"abcdef" * (reader.size > _LARGE), 0
    for segment in reader.segments:
        if len(forms) > _MOST_FORMS:
            return forms, False
        if remembered > _MOST_REMEMBERED:
            by_key, by_words, remembered = {}, {}, 0
        lines = slice(segment.resumes, segment.last - segment.first + 1)
        keys = (data := segment.data).translate(None, digits).split(b"\n")[lines]
        counts, first = Counter(keys), segment.first + segment.resumes
        if new := [key for key in counts if key not in by_key]:
            rows = data.split(b"\n")[lines]
            remembered += sum(map(len, new)) + _ENTRY * len(new)
            places = _places(new, keys)
            new_words = _without_values([rows[place][:WIDEST] for place in places])
            for key, place, words in zip(new, places, new_words, strict=True):
                if (template := by_words.get(words)) is None:
                    form = _merged_runs(words.split()[:_MOST_WORDS])
                    template = by_words[words] = forms.setdefault(form, Template(first + place))
                by_key[key] = template
        for key, count in counts.items():
            by_key[key].count += count
        if few := {key for key in counts if by_key[key].count <= _MOST_LISTED}:
            for number, key in enumerate(keys, first):
                if key in few:
                    by_key[key].lines.append(number)
    forms.pop((), None)
    return forms, reader.whole


def _places(wanted: list[bytes], keys: list[bytes]) -> list[int]:
    """Where each of the wanted keys comes first. They are in that order."""
    place = 0
    return [place := keys.index(key, place) for key in wanted]


def _without_values(rows: list[bytes]) -> list[str]:
    """The rows as words between spaces, with `#` for each word that holds a digit or a path."""
    text = (b" " + b"\n ".join(rows)).translate(_AS_SPACES).decode(errors="ignore")
    for separator in _OTHER_SEPARATORS:
        text = text.replace(separator, " ")
    return _VALUE.sub(" #", text).split("\n")


def _without_rare_words(form: Form, frequency: Counter[str], fewest: int) -> Form:
    """The form with `*` for rare words; or as it is, if that would leave too little of it."""
    words = [word if frequency[word] >= fewest else "*" for word in form]
    rare = words.count("*")
    return form if rare > 2 * (len(words) - rare - words.count("#")) else _merged_runs(words)


def _merged_runs(words: list[str]) -> Form:
    return tuple(
        [word for word, before in zip(words, ["", *words], strict=False) if word != before]
    )


def _rare_cells(reader: LineReader) -> Iterator[Template]:
    """Lines that have a rare value in a column, such as one status 500 among many of 200."""
    tables: defaultdict[int, list[list[str]]] = defaultdict(list)
    numbers: defaultdict[int, list[int]] = defaultdict(list)
    for number, row in reader.rows():
        cells = row[:200].replace(",", " ").replace("|", " ").split()
        tables[len(cells)].append(cells)
        numbers[len(cells)].append(number)
    found: dict[int, Template] = {}
    for width, table in tables.items():
        for column in zip(*table, strict=True) if len(table) >= 50 else ():
            counts = Counter(column)
            for value in rare_values(counts):
                lines = [n for n, cell in zip(numbers[width], column, strict=True) if cell == value]
                found.setdefault(lines[0], Template(lines[0], len(lines), lines))
    return iter(sorted(found.values(), key=lambda template: template.count))
