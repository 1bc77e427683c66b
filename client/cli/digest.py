"""`ctxkeep digest`: stores and shortens what is piped into it."""

import sys
from typing import Annotated

import typer

from ctxkeep.cli.shared import JsonOption, Project, client, print_json
from ctxkeep.common.deadline import LONGEST
from ctxkeep.common.errors import BadInput


def digest(
    failed: Annotated[bool, typer.Option("--failed", help="The command failed.")] = False,
    command: Annotated[str, typer.Option(help="The command that printed it.")] = "",
    project: Project = ".",
    as_json: JsonOption = False,
) -> None:
    """Print the digest of standard input, as in `make 2>&1 | ctxkeep digest`."""
    if sys.stdin is None or sys.stdin.isatty():
        raise BadInput("digest reads a pipe or a file, as in `make 2>&1 | ctxkeep digest`")
    with client(project) as ctx:
        result = ctx.digest(
            sys.stdin.buffer, "standard input", failed, command=command, deadline=LONGEST
        )
    print_json(result) if as_json else print(result.text.removesuffix("\n"))
