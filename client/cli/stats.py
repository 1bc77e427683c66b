"""`ctxkeep stats`: what was kept out of the context."""

import time
from collections import Counter

import click

from ctxkeep.cli.shared import amount, console, print_json, table, with_client
from ctxkeep.client import Client
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.wire.conversation import GetFigures
from ctxkeep.common.wire.index import FollowUps
from ctxkeep.common.wire.ledger import Figures
from ctxkeep.monitor.sessions import summary

_COMMANDS_SHOWN = 10


@click.command()
@click.option("--days", type=int, default=30, metavar="N", help="How far back to look.")
@with_client
def stats(ctx: Client, days: int, as_json: bool) -> None:
    """Show what was kept out of the context, and how often a reply needed another call."""
    savings, follow_ups = ctx.savings(days), ctx.follow_ups(days)
    since = time.time() - 86_400 * days
    figures = ctx.cluster.call(GetFigures(ctx.scope, since), Figures, Deadline.after(None))
    kept_out, brought_back = sum(s.kept_out for s in savings), sum(s.brought_back for s in savings)
    by_day: Counter[str] = Counter()
    by_command: Counter[str] = Counter()
    for saving in savings:
        by_day[saving.day] += saving.kept_out - saving.brought_back
        by_command[saving.command] += saving.kept_out - saving.brought_back
    totals = {"kept_out": kept_out, "brought_back": brought_back, "net": kept_out - brought_back}
    if as_json:
        details = {"by_day": dict(by_day), "by_command": dict(by_command.most_common())}
        print_json(totals | details | {"follow_ups": follow_ups, "conversations": figures})
        return
    print(f"Kept out of the context by digests in {days} days: {totals['net']:,} characters net")
    print(f"({kept_out:,} less than the host would have shown, {brought_back:,} brought back)")
    if figures.requests:
        first, *rest = summary(figures)
        print("", f"Conversations: {first}", *rest, sep="\n")
    if follow_ups:
        _follow_ups(follow_ups)
    if savings:
        _bars("Day", list(by_day.items()))
        _bars("Command", by_command.most_common(_COMMANDS_SHOWN))


def _follow_ups(kinds: list[FollowUps]) -> None:
    grid = table("Reply", "Count>", "Read>", "Searched>", "Run again>", "Followed up>")
    for each in kinds:
        counts = (f"{n:,}" for n in (each.replies, each.read, each.searched, each.rerun))
        grid.add_row(each.kind, *counts, f"{each.followed / each.replies:.0%}")
    console().print("", grid)


def _bars(heading: str, rows: list[tuple[str, int]]) -> None:
    from rich.bar import Bar

    grid, largest = table(heading.ljust(20), "     Net>", "*"), max(1, *(net for _, net in rows))
    grid.columns[0].max_width = 20
    for label, net in rows:
        grid.add_row(label, amount(net), Bar(largest, 0, max(0, net), color="cyan"))
    console().print("", grid)
