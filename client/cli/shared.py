"""Options and output that several commands share."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click
import msgspec

from ctxkeep.client import Client
from ctxkeep.common.wire.index import NAMESPACE

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
project_option = click.option(
    "--project", default=".", metavar="FOLDER", help="The project to work in."
)
_namespace_option = click.option(
    "--namespace", metavar="NAME", help="A namespace, in the place of the project."
)
_all_option = click.option(
    "--all", "everywhere", is_flag=True, help="Every project, not only this one."
)
LONG_JOB = 3600.0  # the deadline of work that grows with the store


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--json`, the options for whose text it sees, and their client."""

    @project_option
    @_namespace_option
    @_all_option
    @json_option
    @wraps(command)
    def run(project: str, namespace: str | None, everywhere: bool, **options: object) -> None:
        scope: dict[str, Any] = {"scope": "all"} if everywhere else {}
        with Client(project, namespace=namespace, **scope) as ctx:
            command(ctx, **options)

    return run


def complain(message: str) -> None:
    """Print a message on standard error, without any terminal escapes that it holds."""
    from ctxkeep.common.text.clean import clean_document

    print(f"ctxkeep: {clean_document(message)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def console(stderr: bool = False) -> "Console":
    """A console that prints text as text: brackets and colons in it are not markup."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)


def table(*headings: str) -> "Table":
    """A plain table. A heading that ends in `>` is aligned right; one in `*` is cut to fit."""
    from rich.table import Table

    elastic = any(heading.endswith("*") for heading in headings)
    grid = Table(box=None, pad_edge=False, header_style="bold", expand=elastic)
    for heading in headings:
        grid.add_column(
            heading.rstrip(">*"),
            justify="right" if heading.endswith(">") else "left",
            ratio=1 if heading.endswith("*") else None,
            no_wrap=True,
        )
    return grid


def amount(number: float, unit: str = "") -> str:
    """A number in short, such as `1.5 MB`."""
    for prefix, size in ("G", 1e9), ("M", 1e6), ("k", 1e3):
        if abs(number) >= size:
            return f"{number / size:.1f} {prefix}{unit}"
    return f"{number:.0f} {unit}".rstrip()


def duration(seconds: float) -> str:
    """A time in short, such as `2.5m`."""
    for unit, size in ("d", 86_400), ("h", 3600), ("m", 60), ("s", 1):
        if seconds >= size:
            return f"{seconds / size:.1f}{unit}"
    return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f}ms"


def owner(project: str) -> str:
    """A project in short: its folder's name. Of a namespace, the store has only a hash."""
    from ctxkeep.common.text.clean import clean_document

    if project.startswith(NAMESPACE):
        return project[: len(NAMESPACE) + 6]
    return " ".join(clean_document(os.path.basename(project) or project).split())
