"""`ctxkeep forget` and `ctxkeep prune`: erase stored text."""

import click

from ctxkeep.cli.shared import LONG_JOB, amount, print_json, with_client
from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.units import age_in_seconds, byte_count
from ctxkeep.common.wire.index import Erased


@click.command()
@click.argument("ref")
@with_client
def forget(ctx: Client, ref: str, as_json: bool) -> None:
    """Erase one stored text for good."""
    erased = ctx.forget(ref, deadline=LONG_JOB)
    if erased.sources or as_json:
        _report(erased, as_json, dry_run=False)
    else:
        print("That text was already erased.")


@click.command()
@click.option("--older-than", metavar="AGE", help="Such as 30d or 12h.")
@click.option("--max-size", metavar="SIZE", help="Such as 500MB; documents go last.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@with_client
def prune(
    ctx: Client, older_than: str | None, max_size: str | None, dry_run: bool, as_json: bool
) -> None:
    """Erase old text for good, and give the space back."""
    if older_than is None and max_size is None:
        raise BadInput("give --older-than, --max-size or both")
    age = size = None
    if older_than is not None:
        age = age_in_seconds("--older-than", older_than)
    if max_size is not None:
        size = 0 if max_size == "0" else byte_count("--max-size", max_size)
    _report(ctx.prune(age, size, dry_run, deadline=LONG_JOB), as_json, dry_run)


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
    if erased.shared_with:
        print(f"Other refs still hold the same text: {' '.join(erased.shared_with)}")
