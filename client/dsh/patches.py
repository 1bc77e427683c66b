"""Edits our row in a profile's patch file. The rest keeps its comments, tags and layout."""

import textwrap
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

ROW = "ctxkeep"


def with_row(text: str, defaults: dict[str, str], values: dict[str, str]) -> str:
    """`values` replace what the row has, and `defaults` fill in what it lacks."""
    text = _as_block_list(text)
    if not (rows := _our_rows(text)):
        row = yaml.safe_dump([{"id": ROW, "config": defaults | values}], sort_keys=False)
        root = _root(text)
        end = _span(text, root.value[-1])[1] if root else _vacancy(text)
        before = text[:end] + ("\n" if text[:end][-1:] not in ("", "\n") else "")
        return before + _indented(row, root) + text[end:]
    # The host takes the last config whole, so that is the one to change.
    node = next((row for row in reversed(rows) if _get(row, "config")), rows[-1])
    start, end = _span(text, node)
    unchanged = yaml.serialize(node)
    if not isinstance(config := _get(node, "config"), MappingNode):
        _set(node, "config", config := MappingNode("tag:yaml.org,2002:map", []))
    for key, value in (defaults | values).items():
        if key in values or _get(config, key) is None:
            _set(config, key, _string(value))
    if yaml.serialize(node) == unchanged:
        return text
    return text[:start] + _indented(_block_list([node]), _root(text)) + text[end:]


def without_row(text: str) -> str:
    if not _our_rows(text):
        return text
    text = _as_block_list(text)
    for row in reversed(_our_rows(text)):
        start, end = _span(text, row)
        text = text[:start] + text[end:]
    if _root(text):
        return text
    place = _vacancy(text)
    return text[:place] + "[]\n" + text[place:]


def row_config(text: str) -> Any:
    """What the host gives the plugin, less the values that it computes from `!!js`."""
    configs = [node for row in _our_rows(text) if (node := _get(row, "config"))]
    if not configs:
        return {}
    config = configs[-1]
    if isinstance(config, MappingNode):
        config.value = [pair for pair in config.value if not pair[1].tag.endswith(":js")]
    return yaml.safe_load(yaml.serialize(config)) or {}


def _root(text: str) -> SequenceNode | None:
    root = yaml.compose(text, yaml.SafeLoader)
    if root is None or isinstance(root, SequenceNode):
        return root
    if root.value == "":  # only the markers of a document
        return None
    raise yaml.YAMLError("it is not a list of rows")


def _vacancy(text: str) -> int:
    """Where the list belongs in a file that has none."""
    empty = yaml.compose(text, yaml.SafeLoader)
    return int(empty.start_mark.index) if empty else len(text)


def _our_rows(text: str) -> list[MappingNode]:
    root = _root(text)
    rows = [row for row in root.value if isinstance(row, MappingNode)] if root else []
    return [row for row in rows if (id := _get(row, "id")) and id.value == ROW]


def _as_block_list(text: str) -> str:
    """Rows can be added and removed by whole lines, unless the list is in brackets."""
    if not (root := _root(text)) or not root.flow_style:
        return text
    before, after = text[: root.start_mark.index], text[root.end_mark.index :]
    before = before.rstrip(" ")
    before += "\n" if before.endswith("---") else ""
    return before + _block_list(root.value) + after.lstrip(" ").removeprefix("\n")


def _block_list(rows: list[Node]) -> str:
    node = SequenceNode("tag:yaml.org,2002:seq", rows, flow_style=False)
    return str(yaml.serialize(node, allow_unicode=True, width=1 << 30)) if rows else ""


def _indented(row: str, root: SequenceNode | None) -> str:
    return textwrap.indent(row, " " * (root.start_mark.column if root else 0))


def _span(text: str, row: Node) -> tuple[int, int]:
    """From the line of the row's dash to the end of its last value's line."""
    start = row.start_mark.index
    while not text[(start := text.rfind("\n", 0, start) + 1) :].lstrip(" ").startswith("-"):
        start -= 1
    last = row
    while isinstance(last, MappingNode | SequenceNode) and not last.flow_style:
        last = last.value[-1][1] if isinstance(last, MappingNode) else last.value[-1]
    if last.end_mark.index < start:  # an alias has the marks of its anchor
        last = row
    end = last.end_mark.index
    return start, end if last.end_mark.column == 0 else text.find("\n", end) + 1 or len(text)


def _get(mapping: MappingNode, key: str) -> Node | None:
    return next((value for name, value in mapping.value if name.value == key), None)


def _set(mapping: MappingNode, key: str, value: Node) -> None:
    names = [name.value for name, _ in mapping.value]
    place = names.index(key) if key in names else len(names)
    mapping.value[place : place + 1] = [(_string(key), value)]


def _string(text: str) -> ScalarNode:
    return ScalarNode("tag:yaml.org,2002:str", text)
