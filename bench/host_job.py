"""Runs the job of bench/dsh.py in Claude Code or Codex, and prints what each setup was billed."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dsh import job  # which also puts tests/support on the path

# isort: split
from scripted_model import say

from ctxkeep.conversation import Item
from ctxkeep.conversation.tariffs import TARIFFS
from ctxkeep.replay.bill import BillMeter


class HostView(NamedTuple):
    """How to drive a host, and how to read its requests."""

    name: str  # as in `ctxkeep NAME install`
    open: Callable  # the driver from tests/support, given a folder
    resume: list[str]  # the options that continue the last session
    results: Callable  # the text of each tool result in a request
    parts: Callable  # the pieces of a request, in the order that the provider caches them
    tariff: str


class Setup(NamedTuple):
    """One row of the table."""

    installed: bool
    step: Callable  # the model's step for a call of the job, and whether that call is a build
    options: tuple[str, ...] = ()


def command_of(call):
    """A shell command that does what one of the job's calls does."""
    given = call["input"]
    if call["name"] == "grep":
        return f"grep -n '{given['pattern']}' {given['path']}"
    return given.get("command") or f"cat {given['file_path']}"


def run(view, setup):
    """Every request of the job, and for each failed build whether its failure reached the model."""
    with tempfile.TemporaryDirectory() as folder, view.open(Path(folder)) as host:
        if setup.installed:
            host.ctxkeep(view.name, "install").check_returncode()
        seen = []
        for n, calls in enumerate(job(host.work)):
            steps = [setup.step(call, bool(line)) for call, line in calls]
            options = [*setup.options, *(view.resume if n else [])]
            requests = host.turn(
                *steps, say("That is fixed. " * 20), prompt=f"Fix problem {n}.", options=options
            )
            for (_, line), request in zip(calls, requests[1:], strict=True):
                seen += [line in view.results(request)[-1]] if line else []
        return host.model.requests, seen


def measure(view, requests):
    """Tokens sent, the bill for them, and the tokens of the last request."""
    meter, billed = BillMeter(TARIFFS[view.tariff], prompt=0), []
    for request in requests:
        texts = (json.dumps(part, ensure_ascii=False) for part in view.parts(request))
        billed.append(meter.send([Item(kind="user", text=t, message=0) for t in texts], now=0))
    return sum(r.tokens for r in billed), sum(r.bill for r in billed), billed[-1].tokens


def compare(view, setups):
    """Print a row for each setup, with its figures as a share of the first's."""
    headings = "sent", "billed", "last request", "failures seen"
    print(f"{'thousands of tokens':32}" + "".join(f"{heading:>16}" for heading in headings))
    stock = None
    for name, setup in setups.items():
        requests, seen = run(view, setup)
        figures = measure(view, requests)
        stock = stock or figures
        cells = [f"{x / 1e3:,.0f} ({x / base:.0%})" for x, base in zip(figures, stock, strict=True)]
        cells.append(f"{sum(seen)} of {len(seen)}")
        print(f"{name:32}" + "".join(f"{cell:>16}" for cell in cells), flush=True)
