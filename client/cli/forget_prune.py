"""Commands about what is stored: list it, erase it, and show what it saved."""

import re
import time
from collections import Counter
from typing import Annotated

import typer

from ctxkeep.cli.common import (
    LONG_JOB,
    Everywhere,
    Json,
    Project,
    amount,
    client,
    console,
    print_json,
    table,
)
from ctxkeep.common.errors import BadInput
from ctxkeep.common.wire.index import Erased

# No "m": whoever means months by it would erase nearly everything.
_AGES = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "": 86_400, "w": 7 * 86_400}
_SIZES = {"": 1, "b": 1} | {
    prefix + suffix: (1024 if suffix == "ib" else 1000) ** power
    for power, prefix in enumerate("kmgt", 1)
    for suffix in ("", "b", "ib")
}
_COMMANDS_SHOWN = 10


def list_(
    limit: Annotated[int, typer.Option(help="How many to show.")] = 100,
    project: Project = ".",
    everywhere: Everywhere = False,
    as_json: Json = False,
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


def forget(
    ref: str, project: Project = ".", everywhere: Everywhere = False, as_json: Json = False
) -> None:
    """Erase one stored text for good."""
    with client(project, everywhere) as ctx:
        _report(ctx.forget(ref, deadline=LONG_JOB), as_json, dry_run=False)


def prune(
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Such as 30d or 12h.")
    ] = None,
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Such as 500MB; the oldest go first.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    project: Project = ".",
    everywhere: Everywhere = False,
    as_json: Json = False,
) -> None:
    """Erase old text for good, and give the space back."""
    if older_than is None and max_size is None:
        raise BadInput("give --older-than, --max-size or both")
    age = (
        None
        if older_than is None
        else _quantity("--older-than", older_than, _AGES, "90min, 12h, 30d or 2w")
    )
    size = None if max_size is None else int(_quantity("--max-size", max_size, _SIZES, "500MB"))
    with client(project, everywhere) as ctx:
        _report(ctx.prune(age, size, dry_run, deadline=LONG_JOB), as_json, dry_run)


def _quantity(option: str, text: str, units: dict[str, int], example: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
    if not match or match[2] not in units:
        raise BadInput(f"{option} must look like {example}, not {text!r}")
    return float(match[1]) * units[match[2]]


def _report(erased: Erased, as_json: bool, dry_run: bool) -> None:
    if as_json:
        print_json(erased)
        return
    what = f"{erased.sources} text{'s' * (erased.sources != 1)} ({erased.chars:,} characters)"
    if erased.conversations:
        what += f" and the fold records of {erased.conversations} conversations"
    before, after = amount(erased.bytes_before, "B"), amount(erased.bytes_after, "B")
    if dry_run:
        print(f"Would erase {what}. The store would go from {before} to about {after}.")
    else:
        print(f"Erased {what}. The store went from {before} to {after}.")


def stats(
    days: Annotated[int, typer.Option(help="How far back to look.")] = 30,
    project: Project = ".",
    everywhere: Everywhere = False,
    as_json: Json = False,
) -> None:
    """Show the characters kept out of the context, net of what search and read brought back."""
    with client(project, everywhere) as ctx:
        savings = ctx.savings(days)
    kept_out, brought_back = sum(s.kept_out for s in savings), sum(s.brought_back for s in savings)
    by_day: Counter[str] = Counter()
    by_command: Counter[str] = Counter()
    for saving in savings:
        by_day[saving.day] += saving.kept_out - saving.brought_back
        by_command[saving.command] += saving.kept_out - saving.brought_back
    totals = {"kept_out": kept_out, "brought_back": brought_back, "net": kept_out - brought_back}
    if as_json:
        print_json(totals | {"by_day": dict(by_day), "by_command": dict(by_command.most_common())})
        return
    print(f"Kept out of the context in {days} days: {totals['net']:,} characters net")
    print(f"({kept_out:,} left out of digests, {brought_back:,} brought back by search and read)")
    if savings:
        _bars("Day", list(by_day.items()))
        _bars("Command", by_command.most_common(_COMMANDS_SHOWN))


def _bars(heading: str, rows: list[tuple[str, int]]) -> None:
    from rich.bar import Bar

    grid, largest = table(heading.ljust(20), "     Net>", "*"), max(1, *(net for _, net in rows))
    grid.columns[0].max_width = 20
    for label, net in rows:
        grid.add_row(label, amount(net), Bar(largest, 0, max(0, net), color="cyan"))
    console().print("", grid)
