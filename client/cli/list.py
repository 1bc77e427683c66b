"""`ctxkeep list`: what is stored."""

import time

import click

from ctxkeep import checks
from ctxkeep.cli.shared import console, owner, print_json, table, with_client
from ctxkeep.client import Client
from ctxkeep.common.wire.index import Source

_SHOWN = 20


@click.command("list")
@click.option("--limit", type=int, metavar="N", help="How many to show of each kind.")
@with_client
def list_(ctx: Client, limit: int | None, as_json: bool) -> None:
    """List the stored output and documents, newest first."""
    if as_json:
        print_json(ctx.sources(100 if limit is None else limit))
        return
    shown = _SHOWN if limit is None else checks.integer("limit", limit, 1)
    asked = min(shown + 1, checks.LARGEST)  # one more tells whether there are more
    output, documents = (ctx.sources(asked, documents=each) for each in (False, True))
    for heading, sources in ("Documents", documents), ("Output", output):
        if sources:
            _section(heading, sources, shown, everywhere=ctx.scope is None)
    if not output and not documents:
        everywhere = ctx.settings.scope == "all" or ctx.namespace is not None
        print(
            "Nothing is stored."
            if everywhere
            else "Nothing is stored in this project; --all lists every project."
        )


def _section(heading: str, sources: list[Source], shown: int, everywhere: bool) -> None:
    grid = table("Ref", "Stored", "Lines>", *["Project"] * everywhere, f"{heading}*")
    for source in sources[:shown]:
        stored = time.strftime("%m-%d %H:%M", time.localtime(source.created))
        earlier = "(an earlier run) " if source.superseded else ""
        project = [owner(source.project)[:16]] * everywhere
        grid.add_row(source.ref, stored, f"{source.lines:,}", *project, earlier + source.title)
    more = [f"These are the newest {shown}; --limit shows more."] * (len(sources) > shown)
    console().print(grid, *more, "", sep="\n")
