"""`ctxkeep digest`: stores and shortens what is piped into it."""

import sys

import click

from ctxkeep.cli.shared import json_option, print_json, project_option
from ctxkeep.client import Client
from ctxkeep.common.deadline import LONGEST
from ctxkeep.common.errors import BadInput


@click.command()
@click.option("--failed", is_flag=True, help="The command failed.")
@click.option("--command", metavar="COMMAND", help="The command that printed it.")
@project_option
@json_option
def digest(failed: bool, command: str | None, project: str, as_json: bool) -> None:
    """Print the digest of standard input, as in `make 2>&1 | ctxkeep digest`."""
    if sys.stdin is None or sys.stdin.isatty():
        raise BadInput("digest reads a pipe or a file, as in `make 2>&1 | ctxkeep digest`")
    with Client(project) as ctx:
        ctx.for_people = True
        result = ctx.digest(
            sys.stdin.buffer, "standard input", failed, command=command or "", deadline=LONGEST
        )
    print_json(result) if as_json else print(result.text.removesuffix("\n"))
