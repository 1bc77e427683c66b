"""The outline of a JSON document: its keys, the lengths of its arrays and its types."""

from itertools import islice

import msgspec

_MOST_VALUES = 300_000  # a level is decoded into one object per value
_MOST_KEYS = 24
_DEEPEST = 5
_SCALARS = {'"': "string", "t": "boolean", "f": "boolean", "n": "null"}

# A scalar's type, an object's size and first keys, or an array's length and first item.
Shape = str | tuple[int, "dict[str, Shape]"] | tuple[int, "list[Shape]"]


def json_shape(document: bytes, room: int) -> str | None:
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
