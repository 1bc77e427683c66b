"""`ctxkeep list`: what is stored."""

import time

import click

from ctxkeep import checks
from ctxkeep.cli.shared import (
    all_option,
    client,
    console,
    json_option,
    print_json,
    project_option,
    table,
)
from ctxkeep.common.wire.index import Source

_SHOWN = 20


@click.command("list")
@click.option("--limit", type=int, metavar="N", help="How many to show of each kind.")
@project_option
@all_option
@json_option
def list_(limit: int | None, project: str, everywhere: bool, as_json: bool) -> None:
    """List the stored output and documents, newest first."""
    with client(project, everywhere) as ctx:
        if as_json:
            print_json(ctx.sources(100 if limit is None else limit))
            return
        shown = _SHOWN if limit is None else checks.integer("limit", limit, 1)
        asked = min(shown + 1, checks.LARGEST)  # one more tells whether there are more
        output, documents = (ctx.sources(asked, documents=each) for each in (False, True))
    for heading, sources in ("Documents", documents), ("Output", output):
        if sources:
            _section(heading, sources, shown)
    if not output and not documents:
        print("Nothing is stored." if everywhere else "Nothing is stored in this project.")


def _section(heading: str, sources: list[Source], shown: int) -> None:
    grid = table("Ref", "Stored", "Lines>", f"{heading}*")
    for source in sources[:shown]:
        stored = time.strftime("%m-%d %H:%M", time.localtime(source.created))
        earlier = "(an earlier run) " if source.superseded else ""
        grid.add_row(source.ref, stored, f"{source.lines:,}", earlier + source.title)
    more = [f"These are the newest {shown}; --limit shows more."] * (len(sources) > shown)
    console().print(grid, *more, "", sep="\n")
