"""`ctxkeep exec`: runs a command and prints its digest."""

import sys

import click

from ctxkeep.cli.plain_exec import print_text, run_and_exit
from ctxkeep.cli.shared import json_option, print_json, project_option


@click.command("exec")
@click.argument("command", nargs=-1, required=True)
@click.option("--cwd", metavar="FOLDER", help="Where to run.")
@click.option("--timeout", type=float, default=120, metavar="SECONDS", help="When to kill it.")
@click.option("--shell", default="bash", metavar="NAME", help="bash, pwsh or cmd.")
@click.option("--whole", is_flag=True, help="No digest, up to whole_chars.")
@project_option
@json_option
def exec_(
    command: tuple[str, ...],
    cwd: str | None,
    timeout: float,
    shell: str,
    whole: bool,
    project: str,
    as_json: bool,
) -> None:
    """Run a command and print its digest. Exits with its status, or 124 on timeout.

    COMMAND: one string for the shell, or -- and a program's arguments.
    """
    for_shell = len(command) == 1 and "--" not in sys.argv
    options = {"cwd": cwd, "timeout": timeout, "shell": shell, "whole": whole}
    show = print_json if as_json else print_text
    run_and_exit(command[0] if for_shell else list(command), show, project, **options)
