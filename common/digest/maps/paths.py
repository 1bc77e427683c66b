"""Recognises a list of paths, and maps one that is too long: counts by folder and by type."""

import heapq
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ctxkeep.common.digest.lines.reader import shortened
from ctxkeep.common.digest.maps.overview import URGENT, WIDEST, Overview, Row
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.runs.files import common_folder
from ctxkeep.common.text.phrase import Phrase

WHAT = Phrase(
    "{count} paths by folder, under {start} ({types})",
    "{start} 下的 {count} 个路径，按目录统计（{types}）",
)
REST = Phrase("{folder} ({count} not in rows below)", "{folder}（下列子目录之外还有 {count} 个）")
_PATH = re.compile(
    r"(?:[A-Za-z]:)?[^\s:=,\"]*[/\\][^\s:=\"]*+(?: [^\s:=\"]++){0,3}$|[^\s:=,\"]+\.[A-Za-z]\w{0,7}$"
)
_FOLDER = re.compile(r"[^/\\]*+[/\\]")
_MOST_FOLDERS = 20_000
_MOST_TYPES = 1000
_DEEPEST = 16
_EXAMPLES = (12, 8, 5, 3, 2, 1, 0)  # names for each folder
_SPARE = 700  # characters for the title and the odd paths


@dataclass(slots=True)
class _Folder:
    """The paths under a folder, at any depth."""

    first: int
    last: int = 0
    count: int = 0
    children: dict[str, "_Folder"] = field(default_factory=dict)
    examples: list[str] = field(default_factory=list)


def share(output: LongOutput) -> float:
    """The share of the lines that are paths."""
    rows = [row for row in output.reader.sample if row]
    paths = [row for row in rows if _PATH.match(row[:300])]
    is_encoded = not any("." in row or "_" in row or "-" in row for row in paths)
    return 0 if is_encoded and any("+" in row for row in paths) else len(paths) / max(1, len(rows))


def digest(output: LongOutput) -> str:
    """Split the fullest folder for as long as there is room. Paths of a rare type are shown."""
    overview, root = Overview(output), _Folder(1)
    types: Counter[str] = Counter()
    first_of_type: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    folders = 0
    for number, row in output.reader.rows():
        if not row:
            continue
        if ": " in row:  # a complaint
            overview.add_detail(Row(number, number, shortened(row, WIDEST), URGENT))
            continue
        folders += _enter(root, number, row, may_grow=folders < _MOST_FOLDERS)
        stem, _, ending = row.rpartition(".")
        if stem and ending.isalnum() and (ending in types or len(types) < _MOST_TYPES):
            types[ending] += 1
            if types[ending] <= 2:
                first_of_type[ending].append((number, row))
    for ending, firsts in first_of_type.items():
        for number, row in firsts if types[ending] <= 2 else ():
            overview.add_detail(Row(number, number, f"  {shortened(row, WIDEST)}", 1))
    named = _split(root, output.room * 3 // 4)
    start = common_folder([name for name, _, _ in named] or [""])
    for examples in _EXAMPLES:
        labels = [
            _label(n.removeprefix(start), f, c, examples, output.language) for n, f, c in named
        ]
        if sum(len(label) + 14 for label in labels) < output.room - _SPARE:
            break
    for label, (_, folder, _) in zip(labels, named, strict=True):
        overview.add_part(folder.first, folder.last, label)
    common = ", ".join(f".{ending} {count}" for ending, count in types.most_common(8)) or "-"
    return overview.write(WHAT(output.language, count=root.count, start=start or ".", types=common))


def _label(name: str, folder: _Folder, count: int, examples: int, language: str) -> str:
    """A folder with its count, and the names of the first paths directly in it."""
    name, shown = name or "./", folder.examples[:examples]
    label = (
        REST(language, folder=name, count=count) if count < folder.count else f"{name} ({count})"
    )
    return f"{label}: {', '.join(shown + ['…'] * (len(shown) < count))}" if shown else label


def _enter(root: _Folder, number: int, path: str, *, may_grow: bool) -> int:
    """Count a path in its folders. Returns how many of them are new."""
    folder, new = root, 0
    root.count, root.last = root.count + 1, number
    end = max(path.rfind("/"), path.rfind("\\")) + 1
    for name in _FOLDER.findall(path, 0, end)[:_DEEPEST]:
        if (child := folder.children.get(name)) is None:
            if not may_grow:
                break
            child = folder.children[name] = _Folder(number)
            new += 1
        folder = child
        folder.count, folder.last = folder.count + 1, number
    if may_grow and path[end:] and len(folder.examples) < _EXAMPLES[0]:
        folder.examples.append(shortened(path[end:], 60))
    return new


def _split(root: _Folder, room: int) -> list[tuple[str, _Folder, int]]:
    """The folders to name, in order, each with the count of paths that no other row has."""
    named: list[tuple[str, _Folder, int]] = []
    fullest = [(-root.count, "", root)]
    size = shared = 0  # `shared` is the length of the folder that all paths are in
    while fullest:
        _, name, folder = heapq.heappop(fullest)
        children = sorted(folder.children.items(), key=lambda child: -child[1].count)
        rest = folder.count
        for child_name, child in children:
            cost = len(name) - shared + len(child_name) + 30
            if child.count == root.count:
                cost, shared = 0, len(name + child_name)
            elif child.count == folder.count:
                cost = len(child_name)
            elif size + cost > room:
                break
            size, rest = size + cost, rest - child.count
            heapq.heappush(fullest, (-child.count, name + child_name, child))
        if rest:
            named.append((name, folder, rest))
    return sorted(named, key=lambda entry: entry[1].first)
