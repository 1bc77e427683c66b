"""Safe changes to a host's files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ctxkeep.common.errors import Error


def read_whole(path: Path) -> str:
    """A file's text, with its line ends and any byte order mark. Empty if there is no such file."""
    return path.read_bytes().decode() if path.exists() else ""


def write_whole(path: Path, text: str) -> None:
    """Replace a file's content at once, and keep its mode and its line ends as `text` has them.

    A running host watches such files, and they may hold keys.
    """
    path = path.resolve()
    descriptor, name = tempfile.mkstemp(".new", f"{path.name}.", path.parent)
    try:
        with open(descriptor, "w", encoding="utf-8", newline="") as draft:
            draft.write(text)
        if path.exists():
            shutil.copymode(path, name)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    """Remove a folder of ours, or a link that stands in its place."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)


@contextmanager
def using(path: Path) -> Iterator[None]:
    """Turn a failure to read or write into an error that names the path."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise Error(f"cannot use {path}: {error}") from None
