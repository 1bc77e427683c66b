"""`ctxkeep exec`: runs a command and prints its digest."""

import os
import re
import signal
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ctxkeep.cli.shared import json_option, print_json, project_option
from ctxkeep.client import Client
from ctxkeep.common.errors import Cancelled
from ctxkeep.common.transport.call import OnProgress
from ctxkeep.common.wire.exec import Result

_CLEAR_LINE = "\r\x1b[K"
_SHELL_SYNTAX = re.compile(r"[\s;&|<>$]")


class _Exec(click.Command):
    """Leaves all words after a program to that program. Options may follow a shell's script."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_interspersed_args = False
        words = self.make_parser(ctx).parse_args(list(args))[0]["command"]
        if isinstance(words, tuple) and words and "--" not in args[: -len(words)]:
            is_script = _SHELL_SYNTAX.search(words[0]) and not os.path.isfile(words[0])
            ctx.allow_interspersed_args = ctx.meta["for_shell"] = bool(is_script) or len(words) == 1
        return super().parse_args(ctx, args)


@click.command("exec", cls=_Exec)
@click.argument("command", nargs=-1, required=True)
@click.option("--cwd", metavar="FOLDER", help="Where to run.")
@click.option("--timeout", type=float, default=120, metavar="SECONDS", help="When to kill it.")
@click.option("--shell", default="bash", metavar="NAME", help="bash, pwsh or cmd.")
@click.option("--whole", is_flag=True, help="No digest, up to whole_chars.")
@project_option
@json_option
def exec_(command: tuple[str, ...], project: str, as_json: bool, **options: Any) -> None:
    """Run a command and print its digest. Exits with its status, or 124 on timeout.

    COMMAND: one string for the shell, or a program and its arguments.
    """
    for_shell = len(command) == 1 and click.get_current_context().meta.get("for_shell")
    given = command[0] if for_shell else list(command)
    cancel = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: cancel.set())
    with Client(project, stdin=0 if _input_is_data() else None) as ctx:
        ctx.for_people = True
        try:
            with _progress_line() as progress:  # jobs would end with this client, at once
                run = ctx.exec(
                    given, keep_leftovers=False, progress=progress, cancel=cancel, **options
                )
        except Cancelled as error:
            run = Result(error.output, is_error=True, ending="cancelled")
        print_json(run) if as_json else print(run.text, flush=True)
    if run.exit_code is None:
        sys.exit({"timed out": 124, "not started": 127, "cancelled": 130}.get(run.ending, 137))
    sys.exit(run.exit_code if run.exit_code >= 0 else 128 - run.exit_code)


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
