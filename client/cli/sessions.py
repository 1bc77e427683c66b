"""`ctxkeep sessions`: what ctxkeep did in each conversation."""

import time

import click
from msgspec.structs import asdict

from ctxkeep import checks
from ctxkeep.cli.chart import Column, chart
from ctxkeep.cli.shared import amount, console, duration, owner, print_json, table, with_client
from ctxkeep.client import Client
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.wire.conversation import ListSessions
from ctxkeep.common.wire.index import MAX_SOURCES
from ctxkeep.common.wire.ledger import EventRow, Session, SessionDetails
from ctxkeep.monitor.sessions import details, summary


@click.command()
@click.argument("id", required=False)
@click.option(
    "--limit", type=int, default=20, metavar="N", help="How many conversations or events."
)
@with_client
def sessions(ctx: Client, id: str | None, limit: int, as_json: bool) -> None:
    """List conversations, or show what happened in one.

    ID: as listed, or the start of that, or the id that your program gave it.
    """
    checks.integer("limit", limit, 1, MAX_SOURCES)
    if id is None:
        found = ctx.cluster.call(
            ListSessions(ctx.scope, limit), list[Session], Deadline.after(None)
        )
        return print_json(list(map(_flat, found))) if as_json else _list(found, ctx.scope is None)
    one = details(ctx.cluster, ctx.scope, checks.text("id", id))
    if as_json:
        return print_json(_flat(one.session) | {"sizes": one.requests, "events": one.events})
    return _show(one, limit)


def _flat(session: Session) -> dict[str, object]:
    fields = asdict(session)
    figures = asdict(fields.pop("figures"))
    return fields | figures


def _list(found: list[Session], everywhere: bool) -> None:
    if not found:
        return print("There are no conversations" + ("." if everywhere else " here; try --all."))
    grid = table(
        "Id", "Host", "Age>", "Requests>", "Saved>", "Project*" if everywhere else "Model*"
    )
    for session in found:
        age, figures = duration(max(1, time.time() - session.used)), session.figures
        last = owner(session.project) if everywhere else clean_document(session.model)
        grid.add_row(
            session.id, session.host, age, f"{figures.requests:,}", f"{figures.saved:.0f}%", last
        )
    return console().print(grid, "Saved is an estimate: the net share of the input bill.", sep="\n")


def _show(one: SessionDetails, limit: int) -> None:
    session, age = one.session, duration(max(1, time.time() - one.session.used))
    about = filter(None, [session.id, session.host, clean_document(session.model), f"{age} ago"])
    print(", ".join(about), *summary(session.figures), sep="\n")
    columns = [
        Column(
            request.tokens, request.untouched, "C" if request.compacted else "f" * request.folded
        )
        for request in one.requests
    ]
    print("", chart(columns, session.figures.requests - len(columns) + 1), sep="\n")
    print(f"{'':11}on the axis:  f fold  C compaction")
    if one.events:
        _events(one.events, limit)


def _events(events: list[EventRow], limit: int) -> None:
    grid = table("Request>", "What", "Item>", "Tokens>", "Ref", "Of*")
    for event in events[-limit:]:
        number, title = f"#{event.number}" if event.number else "", clean_document(event.title)
        grid.add_row(str(event.request), event.kind, number, amount(event.tokens), event.ref, title)
    console().print("", grid, sep="\n")
    if len(events) > limit:
        print(f"These are the last {limit} of {len(events):,} events; --limit shows more.")
    if any(event.kind == "digested" for event in events):
        print("`ctxkeep read REF --digest` shows a digest as the model got it.")
