"""Safe changes to a host's files."""

import shutil
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """Replace a file's content at once, and keep its mode and its line ends as `text` has them.

    A running host watches such files, and they may hold keys.
    """
    path = path.resolve()
    draft = path.with_name(f"{path.name}.new")
    draft.touch(0o600)
    draft.write_text(text, encoding="utf-8", newline="")
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path)


def remove_folder(folder: Path) -> None:
    """Remove a folder of ours, or a link that stands in its place."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
