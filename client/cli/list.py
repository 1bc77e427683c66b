"""`ctxkeep list`: what is stored."""

import time
from typing import Annotated

import typer

from ctxkeep.cli.shared import (
    Everywhere,
    JsonOption,
    Project,
    client,
    print_json,
)


def list_(
    limit: Annotated[int, typer.Option(help="How many to show.")] = 100,
    project: Project = ".",
    everywhere: Everywhere = False,
    as_json: JsonOption = False,
) -> None:
    """List what is stored, newest first."""
    with client(project, everywhere) as ctx:
        sources = ctx.sources(limit)
    if as_json:
        return print_json(sources)
    for source in sources:
        stored = time.strftime("%Y-%m-%d %H:%M", time.localtime(source.created))
        earlier = "  (an earlier run)" if source.superseded else ""
        print(f"{source.ref}  {stored}  {source.lines:>8,} lines  {source.title}{earlier}")
    if len(sources) == limit:
        print(f"These are the newest {limit}; --limit shows more.")
    return None if sources else print("Nothing is stored in this project.")
