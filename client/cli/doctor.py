"""`ctxkeep doctor`: tries each part for real, and says how to mend what fails."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import click
from msgspec import Struct

from ctxkeep.cli.hosts import HOSTS
from ctxkeep.cli.shared import LONG_JOB, amount, console, json_option, print_json, table
from ctxkeep.client import Client
from ctxkeep.common import system
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import (
    BadInput,
    Error,
    ForeignStore,
    NewerStore,
    StoreDamaged,
    StoreFull,
    StoreLocked,
    StoreUnwritable,
)
from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.transport.folder import ClusterFolder
from ctxkeep.common.wire.exec import Shell
from ctxkeep.common.wire.index import Hit, Probe, Repair, Search
from ctxkeep.plugin.installation import Installation

_LARGE = 10**9  # bytes
_COLOURS = {"ok": "green", "absent": "dim", "failed": "bold red"}
_STORE_REMEDIES: dict[type[Error], str] = {
    StoreLocked: "Close the other program that has the file open.",
    StoreFull: "Free some disk space, or run `ctxkeep prune`.",
    ForeignStore: "Set dbPath to a file of ctxkeep's own.",
    NewerStore: "Upgrade ctxkeep.",
    StoreUnwritable: "Make that folder writable, or set dbPath or CTXKEEP_HOME to one that is.",
    StoreDamaged: (
        "Run `ctxkeep doctor --reindex` to rebuild the search index from the stored text. If that"
        " fails too, `ctxkeep doctor --set-aside` renames the file and starts an empty store."
    ),
}


class Check(Struct):
    """The result of trying one part."""

    name: str
    state: Literal["ok", "absent", "failed"]
    detail: str
    remedy: str = ""


@click.command()
@click.option("--reindex", is_flag=True, help="Rebuild the search index from the stored text.")
@click.option("--set-aside", is_flag=True, help="Rename a damaged store and start an empty one.")
@json_option
def doctor(reindex: bool, set_aside: bool, as_json: bool) -> None:
    """Try a command, the store, the shells and the optional parts. Exits with 1 if one fails."""
    try:
        ctx = Client()
    except BadInput as error:
        checks = [Check("settings", "failed", str(error), "Correct or remove that setting.")]
    else:
        with ctx:
            checks = [*_repairs(ctx, reindex, set_aside), *_checks(ctx)]
    healthy = all(check.state != "failed" for check in checks)
    print_json({"healthy": healthy, "checks": checks}) if as_json else _show(checks)
    sys.exit(0 if healthy else 1)


def _repairs(ctx: Client, reindex: bool, set_aside: bool) -> Iterator[Check]:
    try:
        if set_aside:
            if not isinstance(_store_error(ctx), StoreDamaged):
                yield Check("repair", "ok", "the store is not damaged, so it stays where it is")
            else:
                aside = ctx.cluster.call(Repair("set aside"), str, Deadline.after(LONG_JOB))
                yield Check("repair", "ok", f"the damaged file is now {aside}")
        if reindex:
            ctx.cluster.call(Repair("reindex"), type(None), Deadline.after(LONG_JOB))
            yield Check("repair", "ok", "the search index was rebuilt")
    except Error as error:
        yield Check("repair", "failed", str(error), "See the remedy for the store, below.")


def _checks(ctx: Client) -> Iterator[Check]:
    windows = sys.platform == "win32"
    yield _shell(ctx, "bash", optional=windows and not ctx.settings.bash_path)
    yield _shell(ctx, "pwsh", optional=not ctx.settings.pwsh_path)
    if windows:
        yield _shell(ctx, "cmd", optional=False)
    yield _store(ctx)
    yield _permissions(ctx.settings.db_path)
    yield _screener(ctx)
    yield from _hosts()
    if problems := ctx.status().problems:
        remedy = "Mend what failed above, if anything; else `ctxkeep down` starts afresh."
        yield Check("cluster", "failed", "; ".join(problems), remedy)
    else:
        yield Check("cluster", "ok", "every process answers")


def _shell(ctx: Client, shell: Shell, optional: bool) -> Check:
    remedy = f"Install {shell}, or set {shell}Path to a working one."
    try:
        run = ctx.exec("echo ctxkeep", shell=shell, timeout=20)
    except Error as error:
        return Check(shell, "failed", str(error), "Run `ctxkeep down`, then try again.")
    if run.ending == "not started" and optional:
        return Check(shell, "absent", "not installed; only needed to run its commands")
    if run.is_error or "ctxkeep\n" not in run.text:
        return Check(shell, "failed", run.text, remedy)
    return Check(shell, "ok", "ran a command")


def _store_error(ctx: Client) -> Error | None:
    """Write to the store, search it and check it. Returns the error, if there is one."""
    try:
        ctx.cluster.call(Probe(), type(None), Deadline.after(LONG_JOB))
        search = Search(ctx.project, "ctxkeep doctor probe", limit=1, full=False, counted=False)
        ctx.cluster.call(search, list[Hit], Deadline.after(None))
    except Error as error:
        return error
    return None


def _store(ctx: Client) -> Check:
    if error := _store_error(ctx):
        remedy = _STORE_REMEDIES.get(type(error), "Check the file, its folder and its disk.")
        return Check("store", "failed", error.args[0], remedy)
    settings, size = ctx.settings, system.store_size(ctx.settings.db_path)
    is_unbounded = size > _LARGE and not (settings.keep_days or settings.max_store_size)
    hint = f"It has {amount(size, 'B')}. The settings keep_days and max_store_size can bound it."
    checked = f"wrote to, searched and checked {settings.db_path}"
    return Check("store", "ok", checked, hint if is_unbounded else "")


def _permissions(store: str) -> Check:
    folder = ClusterFolder.of(store)
    paths = [Path(store), Path(f"{store}-wal"), folder.path, folder.connection]
    if exposed := [str(p) for p in paths if os.path.exists(p) and not system.is_private(p)]:
        remedy = "Make it yours alone, with `chmod go=` and, if need be, `chown`."
        return Check("permissions", "failed", f"others can read {', '.join(exposed)}", remedy)
    return Check("permissions", "ok", "the store is private")


def _screener(ctx: Client) -> Check:
    settings = ctx.settings
    if not settings.screener_enabled or not settings.screener_max_ids:
        return Check("screener", "absent", "turned off")
    model = settings.screener_base_url if settings.screener_provider != "local" else ""
    turns = ["Which port does the server use?", "It uses port 8080.", "Change that port."]
    history = [
        {"role": role, "content": text}
        for role, text in zip(("user", "assistant", "user"), turns, strict=True)
    ]
    # Without an endpoint, any model is the host's, which only the host can reach.
    chat = ctx.conversation("doctor", screener_provider="" if model else "local")
    if fallback := chat.select(history).fallback:
        remedy = "Check screenerBaseUrl, screenerModel and screenerApiKeyEnv."
        return Check("screener", "failed", f"fell back to the baseline: {fallback}", remedy)
    return Check("screener", "ok", "the model answered" if model else "ranked without a model")


def _hosts() -> Iterator[Check]:
    for host in HOSTS:
        name = host.name
        found: list[Installation] = host.installer.installations()
        if not found:
            yield Check(name, "absent", f"not installed; see `ctxkeep {name} install`")
        for place, fault, remedy in found:
            if fault:
                yield Check(name, "failed", f"{place}: {fault}", remedy)
            else:
                yield Check(name, "ok", f"installed in {place}")


def _show(checks: list[Check]) -> None:
    from rich.text import Text

    grid = table("", "", "*")
    grid.show_header = False
    grid.columns[2].no_wrap, grid.columns[2].overflow = False, "fold"
    for check in checks:
        detail = Text(clean_document(check.detail))
        if check.remedy:
            detail.append(f"\n{check.remedy}", "yellow")
        grid.add_row(Text(check.state, _COLOURS[check.state]), check.name, detail)
    console().print(grid)
