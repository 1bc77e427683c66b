"""Finds the whole of a result that the host has cut: in its own file, or in the wrapper's copy.

This process is not confined, while the text and the folder of copies are a command's to write. So a
file is used only if it lies where it should and begins as the host's own text does.
"""

import os
import re
import stat
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ctxkeep import host_homes
from ctxkeep.plugin.results import comparable

_START = 1 << 20  # bytes; the host reads no more of a failed command's output than this
_QUOTING = re.compile(r"""["'\\]""")


class Copy(NamedTuple):
    """One command's output, as the shell wrapper kept it."""

    path: Path
    file: BinaryIO  # at the start of the output
    script: str  # what the host ran, which quotes the model's command
    start: bytes  # of the output, in comparable form
    made: int

    def has(self, line: str) -> bool:
        """Whether a line of the host's text is part of this output."""
        return comparable(line) in self.start


def saved_file(path: str, session: str, preview: str, files: ExitStack) -> BinaryIO | None:
    """The file in which the host saved one of this session's results."""
    with suppress(OSError, ValueError):
        file = Path(path).resolve()
        within = file.relative_to((host_homes.claude() / "projects").resolve())
        if within.parts[1:-1] == (session, "tool-results"):
            stream = _open(file, files)
            if _begins(_start(stream), preview):
                return stream
    return None


def take_copy(folder: str, command: str, head: str, files: ExitStack) -> Copy | None:
    """Takes the copy of this command's output off the disk. Calls under way share the folder.

    A hook can have rewritten the command, so a copy that alone begins with `head` is taken too.
    """
    copies = []
    for path in Path(folder).glob("output.*"):
        with suppress(OSError, ValueError):
            copies.append(_read_copy(path, files))
    alike = [copy for copy in copies if _begins(copy.start, head)]
    quoted = f"eval {_QUOTING.sub('', command)} "
    own = [copy for copy in alike if quoted in _QUOTING.sub("", copy.script)]
    if not own and len(alike) != 1:
        return None
    newest = max(own or alike, key=lambda copy: copy.made)
    with suppress(OSError):
        newest.path.unlink()
    return newest


def _read_copy(path: Path, files: ExitStack) -> Copy:
    stream = _open(path, files)
    script = stream.read(_START).partition(b"\0")[0]
    stream.seek(len(script) + 1)
    made = os.fstat(stream.fileno()).st_mtime_ns
    return Copy(path, stream, script.decode(errors="replace"), _start(stream), made)


def _open(path: Path, files: ExitStack) -> BinaryIO:
    """Open a regular file. A link is not followed, and a named pipe is not waited on."""
    flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    stream = files.enter_context(
        open(path, "rb", opener=lambda name, usual: os.open(name, usual | flags))  # noqa: SIM115
    )
    if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        raise ValueError(f"{path} is not a regular file")
    return stream


def _start(stream: BinaryIO) -> bytes:
    """The next part of the file, in comparable form. The file is left where it was."""
    data = stream.read(_START)
    stream.seek(-len(data), os.SEEK_CUR)
    return comparable(data)


def _begins(start: bytes, head: str) -> bool:
    return start.startswith(comparable(head))
