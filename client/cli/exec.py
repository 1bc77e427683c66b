"""`ctxkeep exec`: runs a command and prints its digest."""

import sys
from typing import Annotated

import typer

from ctxkeep.cli.plain_exec import print_text, run_and_exit
from ctxkeep.cli.shared import JsonOption, Project, print_json


def exec_(
    command: Annotated[
        list[str], typer.Argument(help="One string for the shell, or -- and a program's arguments.")
    ],
    cwd: Annotated[str | None, typer.Option(metavar="FOLDER", help="Where to run.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="When to kill it.")] = 120,
    shell: Annotated[str, typer.Option(metavar="NAME", help="bash, pwsh or cmd.")] = "bash",
    whole: Annotated[bool, typer.Option("--whole", help="No digest, up to whole_chars.")] = False,
    project: Project = ".",
    as_json: JsonOption = False,
) -> None:
    """Run a command and print its digest. Exits with its status, or 124 on timeout."""
    for_shell = len(command) == 1 and "--" not in sys.argv
    options = {"cwd": cwd, "timeout": timeout, "shell": shell, "whole": whole}
    show = print_json if as_json else print_text
    run_and_exit(command[0] if for_shell else command, show, project, **options)
