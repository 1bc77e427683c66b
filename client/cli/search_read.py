"""The commands that mirror the model's tools, and the MCP server."""

import sys
from typing import Annotated, cast

import typer

from ctxkeep.cli.common import Everywhere, Json, Project, client, print_json
from ctxkeep.cli.plain_exec import exit_as
from ctxkeep.common.wire.index import Shell


def exec_(
    command: Annotated[
        list[str], typer.Argument(help="One string for the shell, or -- and a program's arguments.")
    ],
    cwd: Annotated[str | None, typer.Option(metavar="FOLDER", help="Where to run.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="When to kill it.")] = 120,
    shell: Annotated[str, typer.Option(metavar="NAME", help="bash, pwsh or cmd.")] = "bash",
    project: Project = ".",
    as_json: Json = False,
) -> None:
    """Run a command and print its digest. Exits with its status, or 124 on timeout."""
    for_shell = len(command) == 1 and "--" not in sys.argv
    with client(project) as ctx:
        run = ctx.exec(command[0] if for_shell else command, cwd, timeout, cast(Shell, shell))
    print_json(run) if as_json else print(run.text)
    exit_as(run)


def search(
    query: Annotated[list[str], typer.Argument(help="A question, keywords or exact text.")],
    limit: Annotated[int, typer.Option(help="How many hits, up to 100.")] = 3,
    full: Annotated[bool, typer.Option("--full", help="Whole chunks, not snippets.")] = False,
    project: Project = ".",
    everywhere: Everywhere = False,
    as_json: Json = False,
) -> None:
    """Search stored output and documents."""
    from ctxkeep import tools

    with client(project, everywhere) as ctx:
        hits = ctx.search(" ".join(query), limit, full)
    marks = ("\x1b[1;7m", "\x1b[0m") if sys.stdout.isatty() else ("", "")
    if as_json:
        print_json(hits)
    else:
        typer.echo(tools.render_hits(hits, ctx.settings.language, marks))


def read(
    ref: str,
    lines: Annotated[str | None, typer.Option(metavar="A-B", help="Such as 400-460.")] = None,
    grep: Annotated[str | None, typer.Option(help="Text or a regular expression.")] = None,
    offset: Annotated[int | None, typer.Option(help="The character to start at.")] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Every page, with no footer.")] = False,
    project: Project = ".",
    everywhere: Everywhere = False,
    as_json: Json = False,
) -> None:
    """Print a page of stored text."""
    from ctxkeep import tools

    span = tools.parse_lines(lines) if lines else None
    with client(project, everywhere) as ctx:
        while True:
            page = ctx.read(ref, span, grep, offset)
            if as_json:
                print_json(page)
            elif whole:
                print(page.text, end="\n" if grep and page.text else "")
            else:
                print(tools.render_page(page, ctx.settings.language))
            if not whole or (offset := page.next_offset) is None:
                return


def mcp(project: Project = ".") -> None:
    """Serve the tools to an MCP host over standard input and output."""
    from ctxkeep.mcp.server import serve

    with client(project) as ctx:
        serve(ctx)
