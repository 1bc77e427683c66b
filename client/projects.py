"""Decides which project a folder belongs to."""

import os
from pathlib import Path


def project_root(folder: str) -> Path:
    """The top of the git repository that holds the folder, or else the folder itself.

    A repository at the home folder or above it does not count: it would join unrelated folders.
    """
    start, home = Path(folder), Path(os.path.realpath(os.path.expanduser("~")))
    for candidate in start, *start.parents:
        if home.is_relative_to(candidate) or candidate == candidate.parent:
            break
        if git_folder(candidate):
            return candidate
    return start


def project_name(folder: str) -> str:
    """The name that a folder's text is stored under."""
    return os.fsencode(project_root(folder)).decode(errors="backslashreplace")


def git_folder(top: Path) -> Path | None:
    """Where git keeps the objects of the work tree at `top`. None if it is no work tree."""
    own = top / ".git"
    try:
        if os.path.isfile(own):  # a linked work tree or a submodule
            own = top / _path_in(own).removeprefix("gitdir: ")
        shared = own / _path_in(own / "commondir") if os.path.isfile(own / "commondir") else own
    except OSError:
        return None
    return shared if os.path.isfile(own / "HEAD") and os.path.isdir(shared / "objects") else None


def _path_in(file: Path) -> str:
    with file.open("rb") as stream:
        return os.fsdecode(stream.readline(4096).strip())
