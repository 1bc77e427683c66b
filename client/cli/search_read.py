"""`ctxkeep search` and `ctxkeep read`: look up stored text."""

import sys
from typing import Annotated

import typer

from ctxkeep.cli.shared import Everywhere, JsonOption, Project, client, print_json
from ctxkeep.tools.render import render_hits, render_page


def search(
    query: Annotated[list[str], typer.Argument(help="A question, keywords or exact text.")],
    limit: Annotated[int, typer.Option(help="How many hits, up to 100.")] = 3,
    full: Annotated[bool, typer.Option("--full", help="Whole chunks, not snippets.")] = False,
    ref: Annotated[str | None, typer.Option(help="Only in this text.")] = None,
    project: Project = ".",
    everywhere: Everywhere = False,
    as_json: JsonOption = False,
) -> None:
    """Search stored output and documents."""

    with client(project, everywhere) as ctx:
        hits = ctx.search(" ".join(query), limit, full, ref=ref)
    marks = ("\x1b[1;7m", "\x1b[0m") if sys.stdout.isatty() else ("", "")
    if as_json:
        print_json(hits)
    else:
        typer.echo(render_hits(hits, ctx.settings.language, marks))


def read(
    ref: str,
    lines: Annotated[
        str | None, typer.Option(metavar="A-B", help="Such as 10-20,90-95, or -20 for the last.")
    ] = None,
    grep: Annotated[str | None, typer.Option(help="Text or a regular expression.")] = None,
    context: Annotated[int, typer.Option(help="Lines around each match.")] = 2,
    offset: Annotated[int | None, typer.Option(help="The character to start at.")] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Every page, with no footer.")] = False,
    project: Project = ".",
    everywhere: Everywhere = False,
    as_json: JsonOption = False,
) -> None:
    """Print a page of stored text."""

    with client(project, everywhere) as ctx:
        while True:
            page = ctx.read(ref, lines or None, grep, offset, context=context)
            if as_json:
                print_json(page)
            elif whole:
                print(page.text, end="\n" if grep and page.text else "")
            else:
                print(render_page(page, ctx.settings.language))
            if not whole or (offset := page.next_offset) is None:
                return
