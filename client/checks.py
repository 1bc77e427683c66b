"""Checks a caller's arguments before anything is sent, so that the error names the argument."""

import os
import re
from collections.abc import Sequence

from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.decode import scrub
from ctxkeep.common.wire.index import MAX_RANGES, TO_THE_END, LineRange

StrPath = str | os.PathLike[str]
LARGEST = (1 << 48) - 1


def text(name: str, value: object, longest: int | None = None) -> str:
    """Return a string with its lone surrogates replaced, or raise BadInput."""
    if not isinstance(value, str):
        raise BadInput(f"{name} must be a string, not {type(value).__name__}")
    if longest is not None and len(value) > longest:
        raise BadInput(f"{name} has {len(value):,} characters; the limit is {longest:,}")
    return scrub(value)


def integer(name: str, value: object, low: int, high: int = LARGEST) -> int:
    """Return a whole number in the range, or raise BadInput."""
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        allowed = f"from {low} to {high}" if high < LARGEST else f"of at least {low}"
        raise BadInput(f"{name} must be a whole number {allowed}, not {value!r}")
    return value


def line_ranges(value: object) -> list[LineRange]:
    """Return the ranges in `(10, 20)`, in a list of such, or in `"10-20,90-,-5"`."""
    if isinstance(value, str):
        ranges = [_written_range(part) for part in value.split(",")]
    elif isinstance(value, tuple | list) and value and isinstance(value[0], tuple | list):
        ranges = [_line_range(each) for each in value]
    else:
        ranges = [_line_range(value)]
    if len(ranges) > MAX_RANGES:
        raise BadInput(f"lines has {len(ranges)} ranges; the limit is {MAX_RANGES}")
    return ranges


def _written_range(text: str) -> LineRange:
    match = re.fullmatch(r"\s*(\d{0,12})\s*([-–:]?)\s*(\d{0,12})\s*", text)
    first, dash, last = match.groups() if match else ("", "", "")
    if not (first or last) or (last and not dash):
        raise BadInput(f"lines must look like 400-460, 10-20,90-95 or -20, not {text!r}")
    if not first:
        return -integer("the number of last lines", int(last), 1), TO_THE_END
    return _line_range((int(first), int(last or (TO_THE_END if dash else first))))


def _line_range(value: object) -> LineRange:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise BadInput(f"lines must be a first and a last line, not {value!r}")
    first = integer("the first of lines", value[0], 1)
    return first, integer("the last of lines", value[1], first)


def native(name: str, value: object) -> bytes:
    """A command, path or variable as the OS takes it. What it cannot take is refused."""
    if not isinstance(value, str | bytes | os.PathLike):
        raise BadInput(f"{name} must be a string, not {type(value).__name__}")
    try:
        encoded = os.fsencode(value)
    except UnicodeError:
        raise BadInput(f"{name} holds a lone surrogate, which is not a character") from None
    if b"\0" in encoded:
        raise BadInput(f"{name} holds a NUL character")
    return encoded


def absolute(name: str, path: object) -> bytes:
    """A path as the OS takes it, from the root."""
    try:
        return os.path.abspath(native(name, path))
    except FileNotFoundError:
        raise BadInput("the current folder no longer exists") from None


def command(value: object) -> str | list[bytes]:
    """Return a command for a shell, or an argv, or raise BadInput."""
    if isinstance(value, str):
        native("command", value)
        if scrub(value) != value:
            raise BadInput("command holds a lone surrogate, which is not a character")
        if value.strip():
            return value
    elif isinstance(value, bytes) or not isinstance(value, Sequence):
        raise BadInput(f"command must be a string or a list, not {type(value).__name__}")
    elif value:
        return [native("command", argument) for argument in value]
    raise BadInput("command is empty")


def folder(project: StrPath) -> str:
    """The real path of a folder that exists."""
    path = os.path.realpath(os.fsdecode(absolute("project", project)))
    if not os.path.isdir(path):
        raise BadInput(f"the project folder {scrub(path)} does not exist")
    return path
