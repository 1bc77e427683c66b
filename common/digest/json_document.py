"""The digest of a JSON document: the plain cut, then its keys, array lengths and types."""

from itertools import islice

import msgspec

from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.text.phrase import Phrase

SHAPE = Phrase("[JSON shape] ", "[JSON 结构] ")
_MOST_VALUES = 300_000  # a level is decoded into one object per value
_MOST_KEYS = 24
_DEEPEST = 5
_SCALARS = {'"': "string", "t": "boolean", "f": "boolean", "n": "null"}

# A scalar's type, an object's size and first keys, or an array's length and first item.
Shape = str | tuple[int, "dict[str, Shape]"] | tuple[int, "list[Shape]"]


def digest(output: LongOutput) -> str | None:
    """Outline the output, if all of it is one JSON object or array."""
    if not (output.transcript.whole and output.edges.head.lstrip().startswith(("{", "["))):
        return None
    label = SHAPE(output.language)
    document = b"".join(segment.data for segment in output.transcript.segments)
    shape = _outline(document, output.spare - len(label))
    return output.after_cut(label + shape) if shape else None


def _outline(document: bytes, room: int) -> str | None:
    """The most detailed outline that fits; None for anything but one JSON object or array."""
    document = document.strip()
    if not document.startswith((b"{", b"[")) or document.count(b",") > _MOST_VALUES:
        return None
    try:
        shape = _measure(msgspec.Raw(document), _DEEPEST)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    details = [(depth, keys) for depth in range(_DEEPEST, 0, -1) for keys in (_MOST_KEYS, 12)]
    outlines = (_write(shape, *detail) for detail in [*details, (1, 6), (1, 3), (0, 0)])
    return next((outline for outline in outlines if len(outline) <= room), None)


def _measure(value: msgspec.Raw, depth: int) -> Shape:
    start = chr(memoryview(value)[0])
    if start == "{":
        members = msgspec.json.decode(value, type=dict[str, msgspec.Raw])
        first = islice(members.items(), _MOST_KEYS if depth else 0)
        return len(members), {key: _measure(member, depth - 1) for key, member in first}
    if start == "[":
        items = msgspec.json.decode(value, type=list[msgspec.Raw])
        return len(items), [_measure(item, depth - 1) for item in items[: 1 if depth else 0]]
    return _SCALARS.get(start, "number")


def _write(shape: Shape, depth: int, keys: int) -> str:
    if isinstance(shape, str):
        return shape
    size, inside = shape
    if isinstance(inside, list):
        return (
            f"[{size} × {_write(inside[0], depth - 1, keys) if depth else '…'}]" if size else "[]"
        )
    parts = [
        f"{msgspec.json.encode(key).decode()}: {_write(member, depth - 1, keys)}"
        for key, member in islice(inside.items(), keys if depth else 0)
    ]
    if size > len(parts):
        parts.append(f"…+{size - len(parts)}")
    return "{" + ", ".join(parts) + "}"
