"""`ctxkeep exec` apart from its options, so that the usual call need not load the parser."""

import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from ctxkeep.client import Client
from ctxkeep.common.errors import Cancelled
from ctxkeep.common.transport.call import OnProgress
from ctxkeep.common.wire.exec import Result

_CLEAR_LINE = "\r\x1b[K"


def plain_command(arguments: list[str]) -> str | list[str] | None:
    """The command, if the arguments are `exec 'COMMAND'` or `exec -- ARG...` and nothing else."""
    match arguments:
        case ["exec", "--", *argv] if argv:
            return argv
        case ["exec", command] if not command.startswith("-"):
            return command
    return None


def run_and_exit(
    command: str | list[str], show: Callable[[Result], None], project: str = ".", **options: Any
) -> NoReturn:
    """Run a command as a shell would, with our input and Ctrl-C, and exit with its status."""
    cancel = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: cancel.set())
    with Client(project, stdin=0 if _input_is_data() else None) as ctx:
        try:
            with _progress_line() as progress:  # jobs would end with this client, at once
                run = ctx.exec(
                    command, keep_leftovers=False, progress=progress, cancel=cancel, **options
                )
        except Cancelled as error:
            show(Result(error.output, is_error=True, ending="cancelled"))
            sys.exit(130)
        show(run)
    if run.exit_code is None:
        sys.exit({"timed out": 124, "not started": 127}.get(run.ending, 137))
    sys.exit(run.exit_code if run.exit_code >= 0 else 128 - run.exit_code)


def print_text(run: Result) -> None:
    print(run.text, flush=True)


def _input_is_data() -> bool:
    """Whether standard input is a pipe or a file, and so no terminal or other device."""
    try:
        return not stat.S_ISCHR(os.fstat(0).st_mode) and sys.stdin is not None
    except OSError:
        return False


@contextmanager
def _progress_line() -> Iterator[OnProgress | None]:
    """On a terminal, what shows the time so far and the latest line, and clears them at the end."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    began = time.monotonic()

    def show(line: str) -> None:
        from rich.cells import set_cell_size

        minutes, seconds = divmod(int(time.monotonic() - began), 60)
        width = (os.get_terminal_size(2).columns or 80) - 1
        text = set_cell_size(f"{minutes}:{seconds:02} {' '.join(line.split())}", width)
        print(_CLEAR_LINE + text.rstrip(), end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
