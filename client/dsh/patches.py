"""Edits our row in a profile's patch file. The rest keeps its values, comments and tags.

A file that cannot be used raises ValueError.
"""

import io
import json
import re
import textwrap
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq, TaggedScalar
from ruamel.yaml.error import YAMLError

ROW = "ctxkeep"
# The library drops what stands outside a document's markers, and comments without a document.
_HEAD = re.compile(r"(?:[ \t]*(?:#.*)?\n|%.*\n|---(?:[ \t]+#.*|[ \t]*)\n|--- )*")
_TAIL = re.compile(r"^\.\.\.\s|\Z", re.MULTILINE)


def with_row(text: str, defaults: dict[str, str], values: dict[str, str]) -> str:
    """`values` replace what the row has, and `defaults` fill in what it lacks."""
    file = _PatchFile(text)
    rows = _load(file.body)
    if not (ours := [rows[place] for place in _our_places(rows)]):
        file.append({"id": ROW, "config": defaults | values})
        return file.text()
    # The host takes the last config whole, so that is the one to change.
    row = next((row for row in reversed(ours) if "config" in row), ours[-1])
    if _is_computed(row.get("config")):
        return text
    if not isinstance(row.get("config"), dict):
        row.insert(1, "config", CommentedMap())
    config = row["config"]
    if (wanted := defaults | dict(config) | values) == dict(config):
        return text
    for key in defaults | values:
        if key in config:
            config[key] = wanted[key]
        else:  # the end of a mapping holds the comments that come after it
            config.insert(0, key, wanted[key])
    file.body = _dump(rows)
    return file.text()


def without_row(text: str) -> str:
    """The text without our rows."""
    file = _PatchFile(text)
    if not (places := _our_places(_load(file.body))):
        return text
    for place in reversed(places):
        file.remove(place)
    return file.text()


def row_config(text: str) -> Any:
    """What the host gives the plugin, less the values that it computes from `!!js`."""
    rows = _load(_PatchFile(text).body)
    configs = [rows[place]["config"] for place in _our_places(rows) if "config" in rows[place]]
    if not configs or _is_computed(config := configs[-1]):
        return {}
    if isinstance(config, dict):
        config = {key: value for key, value in config.items() if not _is_computed(value)}
    return json.loads(json.dumps(config, default=str)) or {}


class _PatchFile:
    """A file's list of rows, as `body`, between text that is kept as it is.

    Whole rows come and go by the lines that the library reports, so the others keep their layout.
    """

    def __init__(self, text: str) -> None:
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        text += "\n" if text and not text.endswith("\n") else ""
        _load(text)  # so that an error has the file's own line numbers
        start = next(_HEAD.finditer(text)).end()
        end = next(_TAIL.finditer(text, start)).start()
        self._head = re.sub(r"(?m)^--- \Z", "---\n", text[:start])
        self.body, self._tail = text[start:end], text[end:]

    def append(self, row: dict[str, Any]) -> None:
        """Add a row after the last."""
        self._row_lines()
        self.body += textwrap.indent(_dump([row]), self._margin())

    def remove(self, place: int) -> None:
        """Remove a row, but not the comments and blank lines between it and the next."""
        start, end = self._row_lines()[place : place + 2]
        lines, outer = self.body.split("\n"), len(self._margin()) + 1
        between = [x for x in lines[start:end] if x[:outer].strip() == "#" or not x.strip()]
        self.body = "\n".join(lines[:start] + between + lines[end:])

    def text(self) -> str:
        """The file's content. The host refuses one with no list."""
        body = self.body if _load(self.body) else f"{self.body}[]\n"
        return self._mark + (self._head + body + self._tail).replace("\n", self._newline)

    def _row_lines(self) -> list[int]:
        """The line at which each row starts, and the end. Rows are given whole lines first."""
        rows, lines = _load(self.body), self.body.split("\n")
        starts = [rows.lc.item(place)[0] for place in range(len(rows))]
        if not rows:
            self.body = "".join(re.findall(r"#.*\n", self.body))
        elif rows.fa.flow_style() or not all(lines[n].lstrip().startswith("-") for n in starts):
            rows.fa.set_block_style()
            self.body = _dump(rows)
            rows = _load(self.body)
            starts = [rows.lc.item(place)[0] for place in range(len(rows))]
        return [*starts, self.body.count("\n")]

    def _margin(self) -> str:
        dash = re.search(r"(?m)^( *)-", self.body)
        return dash[1] if dash else ""


def _is_computed(value: object) -> bool:
    return isinstance(value, TaggedScalar) and str(value.tag).endswith("js")


def _our_places(rows: CommentedSeq) -> list[int]:
    return [n for n, row in enumerate(rows) if isinstance(row, dict) and row.get("id") == ROW]


def _load(text: str) -> Any:
    try:
        rows = _library().load(text)
    except YAMLError as error:
        raise ValueError(error) from None
    if rows is not None and not isinstance(rows, CommentedSeq):
        raise ValueError("it is not a list of rows")
    return CommentedSeq() if rows is None else rows


def _dump(value: object) -> str:
    _library().dump(value, stream := io.StringIO())
    return _TAIL.split(stream.getvalue())[0]


def _library() -> YAML:
    library = YAML()
    library.preserve_quotes, library.width = True, 1 << 30
    return library
