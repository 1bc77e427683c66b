"""Finds the files that `ctxkeep index` takes from a folder."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from ctxkeep.projects import git_folder, project_root

_NOT_CONTENT = ("node_modules", "__pycache__")


class IgnoreFile(NamedTuple):
    """The patterns of one file in git's format, and the folder that they start from."""

    base: Path
    patterns: GitIgnoreSpec


def files_in(folder: str, unreadable: Callable[[OSError], None]) -> Iterator[str]:
    """The folder's files, but for those that are hidden, linked, installed or ignored by git."""
    inherited = {folder: _rules_above(Path(folder).resolve())}
    for parent, folders, names in os.walk(folder, onerror=unreadable):
        real = Path(parent).resolve()
        rules = inherited.pop(parent) + _read(real / ".gitignore", real)
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and name not in _NOT_CONTENT
            if not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
            if not _is_ignored(real / name, rules, is_folder=True)
        )
        inherited |= {os.path.join(parent, name): rules for name in folders}
        for name in sorted(names):
            file = os.path.join(parent, name)
            plain = not name.startswith(".") and os.path.isfile(file) and not os.path.islink(file)
            if plain and not _is_ignored(real / name, rules, is_folder=False):
                yield file


def _rules_above(folder: Path) -> list[IgnoreFile]:
    """The rules that a folder inherits. None if they ignore the folder itself: it was named."""
    top = project_root(str(folder))
    if (git := git_folder(top)) is None:
        return []
    rules = _read(_users_ignore_file(top), top) + _read(git / "info/exclude", top)
    for name in folder.relative_to(top).parts:
        rules += _read(top / ".gitignore", top)
        top /= name
        if _is_ignored(top, rules, is_folder=True):
            return []
    return rules


def _users_ignore_file(top: Path) -> Path:
    with suppress(OSError, subprocess.CalledProcessError):
        argv = ["git", "-C", str(top), "config", "--path", "core.excludesFile"]
        return top / os.fsdecode(subprocess.check_output(argv, stderr=subprocess.DEVNULL).strip())
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore").expanduser()


def _read(file: Path, base: Path) -> list[IgnoreFile]:
    if not os.path.isfile(file):
        return []
    patterns: list[Any] = []
    for line in file.read_text("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError, re.error):  # git passes over a pattern that it cannot read
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [IgnoreFile(base, GitIgnoreSpec(patterns))]


def _is_ignored(path: Path, rules: list[IgnoreFile], *, is_folder: bool) -> bool:
    """Whether git ignores the path. The nearest file with a matching pattern decides."""
    for base, patterns in reversed(rules):
        name = path.relative_to(base).as_posix() + "/" * is_folder
        if (ignored := patterns.check_file(name).include) is not None:
            return ignored
    return False
