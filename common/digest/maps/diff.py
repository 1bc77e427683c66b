"""Recognises a diff, and maps one that is too long: every file with its counts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ctxkeep.common.digest.lines.reader import shortened
from ctxkeep.common.digest.maps.overview import URGENT, WIDEST, Overview, Row
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.runs.files import common_folder
from ctxkeep.common.text.phrase import Phrase

WHAT = Phrase(
    "a diff of {files} files, +{added} -{removed}", "{files} 个文件的差异，+{added} -{removed}"
)
LOG = Phrase("a log of {commits} commits", "{commits} 个提交的日志")
LOG_WITH_DIFFS = Phrase(
    "a log of {commits} commits that change {files} files, +{added} -{removed}",
    "{commits} 个提交的日志，涉及 {files} 个文件，+{added} -{removed}",
)
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_OTHER_HUNK = re.compile(r"@@@ |\d+(?:,\d+)?[acd]\d+(?:,\d+)?$")
_COMMIT = re.compile(r"(?:commit|From) [0-9a-f]{7,64}\b")
_SHORT_COMMIT = re.compile(r"[0-9a-f]{7,40} \S")
# What `git log --graph` draws before the lines of a commit is as wide as before its headers.
_GRAPH = re.compile(r"[|*\\/_ .-]*?(?=commit [0-9a-f]{7}|[0-9a-f]{7,40} |diff --(?:git|cc) )")
_REMOVED_WORDS, _ADDED_WORDS = r"\[-.*?-\]", r"\{\+.*?\+\}"
_WORDS = re.compile(f"{_REMOVED_WORDS}|{_ADDED_WORDS}")
_STATE = re.compile(r"(new|deleted) file mode|(Binary) files |GIT (binary) patch|(new mode \d+)")
_HEADER = re.compile(
    r"(?:diff|index|---|\+\+\+|rename|copy|(?:dis)?similarity|(?:new|old|deleted)(?: file)? mode"
    r"|Binary files|Only in|Author:|Date:|Merge:|Index:) |\\|-{3}$|={20}"
)
_MOST_HUNKS = 200


@dataclass
class _File:
    """One file's part of a diff."""

    name: str
    first: int
    last: int
    state: str = ""
    added: int = 0
    removed: int = 0
    hunks: list[tuple[int, str]] = field(default_factory=list)
    text: str | None = ""  # its hunks, or None once they are too long to show


def share(output: LongOutput) -> float:
    """The share of the lines that belong to a diff; all of them, if it is a log of commits."""
    rows = [row for row in output.reader.sample if row]
    commits = r"(?m)^[|*\\/ ]*commit [0-9a-f]{40}.*\n[|\\/ ]*(?:Merge|Author):"
    is_log = (
        re.search(commits, output.edges.head)
        and len(re.findall(commits, "\n".join([output.edges.head, *rows[100:]]))) > 1
    )
    if is_log or _has_graph(output) or _is_by_words(output):
        return 1
    starts = rows + output.edges.head.split("\n")
    if not any(_HUNK.match(r) or _OTHER_HUNK.match(r) or r.startswith("diff --") for r in starts):
        return 0
    if sum(row.startswith(("+", "-", "<", ">", "diff ")) for row in rows) < 0.03 * len(rows):
        return 0  # indented text that quotes a hunk
    return sum(
        row[0] in " +-<>@"
        or bool(_HEADER.match(row) or _COMMIT.match(row) or _OTHER_HUNK.match(row))
        for row in rows
    ) / max(1, len(rows))


def digest(output: LongOutput) -> str | None:
    """Name every file and commit. Spare room goes to other lines, small changes and hunks."""
    overview = Overview(output)
    names: set[str | int] = set()
    added = removed = commits = 0
    rows = _without_graph(output.reader.rows()) if _has_graph(output) else output.reader.rows()
    for part in _parts(rows, output.room, by_words=_is_by_words(output)):
        if isinstance(part, Row):
            if part.rank:
                overview.add_detail(part)
            else:
                commits += 1
                overview.add_part(part.first, part.last, part.text)
            continue
        names.add(part.name or part.first)
        added, removed = added + part.added, removed + part.removed
        counts = f" +{part.added} -{part.removed}" if part.added or part.removed else ""
        overview.add_part(part.first, part.last, f"{part.name}{part.state}{counts}")
        if part.text and part.hunks:
            overview.add_detail(Row(part.hunks[0][0], part.last, part.text, 2 + len(part.text)))
        elif len(part.hunks) > 1:
            ends = [number - 1 for number, _ in part.hunks[1:]] + [part.last]
            for (number, text), end in zip(part.hunks, ends, strict=True):
                overview.add_detail(Row(number, end, f"  {text}", output.room))
    what = WHAT if commits < 2 and names else LOG_WITH_DIFFS if names else LOG
    totals = {"commits": commits, "files": len(names), "added": added, "removed": removed}
    return overview.write(what(output.language, **totals)) if names or commits else None


def _has_graph(output: LongOutput) -> bool:
    return bool(re.match(r"\* +(?:commit )?[0-9a-f]{7,}\b", output.edges.head)) and any(
        "diff --git " in row or "Author: " in row for row in output.reader.sample
    )


def _without_graph(rows: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    width = 0
    for number, row in rows:
        # Each branch takes two columns. An odd width is that of a line within a hunk.
        if (drawn := _GRAPH.match(row)) and drawn.end() % 2 == 0:
            is_header = "*" in drawn[0] or row.startswith("diff", drawn.end())
            width = drawn.end() if is_header else width
        yield number, row[width:]


def _is_by_words(output: LongOutput) -> bool:
    """Whether changes are marked within lines, or only by colour, and not in the first column."""
    if not re.search(r"(?m)^[|\\/ ]*diff --git ", output.edges.head):
        return False
    rows = output.reader.sample
    signed = sum(row.startswith(("+", "-")) and not _HEADER.match(row) for row in rows)
    named = re.search(r"--word-diff(?!=porcelain)|--color-words", output.call.command)
    return bool(named) or sum(bool(_WORDS.search(row)) for row in rows) > 2 * signed


def _parts(rows: Iterable[tuple[int, str]], room: int, *, by_words: bool) -> Iterator[_File | Row]:
    """The files, the commits, and as details the lines that belong to neither."""
    file: _File | None = None
    commit: Row | None = None
    old = new = 0  # lines that the hunk still has
    uncounted = False  # in a hunk that does not say how long it is
    before = ""
    for number, row in rows:
        mark = row[:1]
        if file and by_words and (old > 0 or new > 0) and not row.startswith(("@@ ", "diff --")):
            changed = bool(_WORDS.search(row))
            in_old = not changed or bool(re.sub(_ADDED_WORDS, "", row).strip())
            in_new = not changed or bool(re.sub(_REMOVED_WORDS, "", row).strip())
            file.added, file.removed = (
                file.added + (changed and in_new),
                file.removed + (changed and in_old),
            )
            old, new = old - in_old, new - in_new
            _extend(file, number, row, room)
            continue
        if file and (
            ((old > 0 or new > 0) and mark in " +-\\")
            or (uncounted and row and (mark in " +-<>\\") and not row.startswith("--- "))
        ):
            file.added += mark in ("+", ">")
            file.removed += mark in ("-", "<") and row != "---" * uncounted
            old, new = old - (mark in " -"), new - (mark in " +")
            _extend(file, number, row, room)
            continue
        old, new, uncounted = 0, 0, False
        hunk = _HUNK.match(row)
        if hunk or _OTHER_HUNK.match(row):
            file = file or _File("", number, number)
            old, new = (int(size or 1) for size in hunk.groups()) if hunk else (0, 0)
            uncounted = not hunk
            if len(file.hunks) < _MOST_HUNKS:
                file.hunks.append((number, shortened(row, WIDEST // 2)))
            _extend(file, number, row, room)
        elif _SHORT_COMMIT.match(row):
            yield from filter(None, (file, commit, Row(number, number, shortened(row, WIDEST))))
            file = commit = None
        elif row.startswith("diff ") or _COMMIT.match(row):
            yield from filter(None, (file, commit))
            is_file = row.startswith("diff ")
            file = _File(_name(row), number, number) if is_file else None
            commit = None if is_file else Row(number, number, " ".join(row.split()[:2])[:19])
        elif row.startswith("+++ ") and before.startswith("--- "):
            if file is None or file.hunks:
                yield from filter(None, (file, commit))
                named = before if row.startswith("+++ /dev/null") else row
                file, commit = _File(named[4:].partition("\t")[0], number - 1, number), None
        elif file and not file.hunks and (_HEADER.match(row) or _STATE.match(row)):
            file.last = number
            if state := _STATE.match(row):
                file.state += f" ({state[state.lastindex or 0].lower()})"
        elif commit:
            is_subject = row.startswith(("    ", "Subject: ")) and commit.text.count(" ") == 1
            text = f"{commit.text} {row.strip()}" if is_subject else commit.text
            commit = Row(commit.first, number, shortened(text, WIDEST))
        elif mark.strip() and (row.startswith(("Only in", "Binary")) or not _HEADER.match(row)):
            yield Row(number, number, shortened(row, WIDEST), URGENT)
        before = row
    yield from filter(None, (file, commit))


def _extend(file: _File, number: int, row: str, room: int) -> None:
    file.last = number
    if file.text is not None:
        fits = len(file.text) + len(row) < room // 2 and len(row) < 2 * WIDEST
        file.text = f"{file.text}\n{row}".removeprefix("\n") if fits else None


def _name(header: str) -> str:
    """The file that a `diff` line names, or both names of one that was moved."""
    if not header.startswith("diff --git "):
        return header.rpartition(" ")[2]
    names = header.removeprefix("diff --git ")
    old, new = names[: len(names) // 2], names[len(names) // 2 + 1 :]
    if old == new:
        return new
    if old.partition("/")[2] == new.partition("/")[2]:
        return '"' * new.startswith('"') + new.partition("/")[2]
    old, found, new = names.partition(" b/")
    return _moved(old.removeprefix("a/"), new) if found else names


def _moved(old: str, new: str) -> str:
    """Both names, with the end that they share written once, as git does."""
    shared = common_folder([old[::-1], new[::-1]])[::-1]
    change = f"{old.removesuffix(shared)} => {new.removesuffix(shared)}"
    return f"{{{change}}}{shared}" if shared else change
