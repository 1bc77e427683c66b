"""`ctxkeep search` and `ctxkeep read`: look up stored text."""

import re
import sys

import click

from ctxkeep import checks
from ctxkeep.cli.shared import print_json, with_client
from ctxkeep.client import Client
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput, NotFound
from ctxkeep.common.wire.index import GetDigests
from ctxkeep.lookups.render import render_hits, render_page


# A query may start with dashes. As an option, `-h` would be found inside one such as `-Wshadow`.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=int, default=3, metavar="N", help="How many hits, up to 100.")
@click.option("--full", is_flag=True, help="Whole chunks, not snippets.")
@click.option("--ref", metavar="REF", help="Only in this text.")
@with_client
def search(
    ctx: Client, query: tuple[str, ...], limit: int, full: bool, ref: str | None, as_json: bool
) -> None:
    """Search stored output, documents, and conversations.

    QUERY: a question, keywords or exact text.
    """
    if "--" not in sys.argv:
        if "-h" in query:
            return print(click.get_current_context().get_help())
        _refuse_mistyped_option(query)
    hits = ctx.search(" ".join(query), limit, full, ref=ref, conversation=True)
    marks = ("\x1b[1;7m", "\x1b[0m") if sys.stdout.isatty() else ("", "")
    if as_json:
        return print_json(hits)
    click.echo(render_hits(hits, ctx.settings.language, marks))
    if not hits and not ref and ctx.settings.scope != "all" and ctx.namespace is None:
        print("--all also searches other projects: other work trees, and folders since renamed.")
    return None


def _refuse_mistyped_option(query: tuple[str, ...]) -> None:
    """Beside other words, `--typo` is meant as an option."""
    typos = [word for word in query if re.fullmatch(r"--[a-z][\w-]*(=.*)?", word)]
    if typos and not all(word.startswith("--") for word in query):
        raise BadInput(f"search has no option {typos[0]}; put -- before a query that has it")


@click.command()
@click.argument("ref")
@click.option("--lines", metavar="A-B", help="Such as 10-20,90-95, or -20 for the last.")
@click.option("--grep", metavar="PATTERN", help="Text or a regular expression.")
@click.option("--context", type=int, default=2, metavar="N", help="Lines around each match.")
@click.option("--offset", type=int, metavar="N", help="The character to start at.")
@click.option("--whole", is_flag=True, help="Every page, with no footer.")
@click.option("--digest", is_flag=True, help="Its digest, as the model got it.")
@with_client
def read(
    ctx: Client,
    ref: str,
    lines: str | None,
    grep: str | None,
    context: int,
    offset: int | None,
    whole: bool,
    digest: bool,
    as_json: bool,
) -> None:
    """Print a page of stored text."""
    if digest:
        if lines or grep or offset is not None:
            raise BadInput("--digest shows all of the digest: omit --lines, --grep and --offset")
        text = _digest_of(ctx, checks.text("ref", ref, 64).strip())
        return print_json({"text": text}) if as_json else print(text)
    while True:
        page = ctx.read(ref, lines or None, grep, offset, context=context)
        if as_json:
            print_json(page)
        elif whole:
            print(page.text, end="\n" if grep and page.text else "")
        else:
            of_part = bool(lines or offset)
            print(render_page(page, ctx.settings.language, of_part=of_part, for_people=True))
        if not whole or (offset := page.next_offset) is None:
            return None


def _digest_of(ctx: Client, ref: str) -> str:
    request = GetDigests(ctx.scope, [ref])
    if not (
        text := ctx.cluster.call(request, dict[str, str | None], Deadline.after(None)).get(ref)
    ):
        raise NotFound(f"no digest is kept for ref {ref!r} here")
    return text
