"""`ctxkeep replay`: where the bill of saved conversations went, and what ctxkeep would change."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import click

from ctxkeep import checks
from ctxkeep.cli.chart import Column, chart
from ctxkeep.cli.shared import json_option, print_json, project_option
from ctxkeep.client import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput
from ctxkeep.conversation import tariffs
from ctxkeep.projects import project_name
from ctxkeep.replay import bill, plugins, replayer, transcripts
from ctxkeep.replay.bill import BilledRequest
from ctxkeep.replay.recording import Recording, Usage
from ctxkeep.replay.replayer import ReplayResult
from ctxkeep.replay.savings import Savings, savings

LITTLE = 5  # per cent of the whole bill
BOUND = (
    "The model's reasoning is signed together with all before it. So folds come only at a user's\n"
    "input, and leave the earlier reasoning out."
)
CAVEAT = (
    "A replay holds the agent's actions fixed: it shows neither task success nor all that an\n"
    "agent needs. Tokens are estimated as bytes / 3. Nothing was sent anywhere."
)
DEFERRED = (
    "Transcripts do not record schemas, so the deferred tools' part goes by their known size."
)
CODEX = (
    "Codex lets no plugin change its history. ctxkeep saves there only when the model runs a\n"
    "command with ctx_exec, which a replay cannot know."
)
MOST_LINES = 5  # of the malformed ones, that are named


class _Replayed(NamedTuple):
    file: Path
    host: str
    model: str
    tariff: str
    hit_price: float
    recorded: Counter[str]  # the bill by cause, if the file has the provider's usage
    outcome: ReplayResult
    malformed: list[int]  # lines


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--host",
    type=click.Choice(plugins.NAMES),
    metavar="NAME",
    help=f"Whose plugin to price: {', '.join(plugins.NAMES)}. Default: the transcript's.",
)
@click.option(
    "--tariff", metavar="NAME", help="deepseek, anthropic, openai or gemini. Default: by model."
)
@click.option(
    "--cache-hit-price",
    type=float,
    metavar="PRICE",
    help="A cached token's price over an uncached one's.",
)
@click.option(
    "--context-budget",
    type=int,
    metavar="TOKENS",
    help="Tokens past which folding does not wait until it pays.",
)
@click.option(
    "--limit",
    type=int,
    default=20,
    metavar="N",
    help="How many of the newest to take, of a folder or the project.",
)
@project_option
@json_option
def replay(
    paths: tuple[Path, ...],
    host: str | None,
    tariff: str | None,
    cache_hit_price: float | None,
    context_budget: int | None,
    limit: int,
    project: str,
    as_json: bool,
) -> None:
    """Show where saved conversations' bill went, and what ctxkeep would save.

    PATHS: transcripts of Claude Code, Codex or pi, lists of messages, or folders of them. Default:
    this project's transcripts.
    """
    checks.integer("limit", limit, 1)
    given = {"tariff": tariff, "cache_hit_price": cache_hit_price, "context_budget": context_budget}
    with _throwaway_client({k: value for k, value in given.items() if value is not None}) as client:
        done = _replay_all(
            _Replays(client, host), list(paths), project_name(checks.folder(project)), limit
        )
    net = savings([one.outcome for one in done])
    recorded: Counter[str] = Counter()
    for one in done:
        recorded.update(one.recorded)
    untouched = _totals([request for one in done for request in one.outcome.untouched])
    released = _totals([request for one in done for request in one.outcome.prepared])
    if as_json:
        each = [
            {"file": str(one.file), "host": one.host, "model": one.model, "tariff": one.tariff}
            | {
                "bound": one.outcome.bound,
                "malformed_lines": one.malformed,
                **savings([one.outcome])._asdict(),
            }
            for one in done
        ]
        sides = {"recorded": recorded, "untouched": untouched, "release": released}
        price = {"cache_hit_price": done[0].hit_price}
        return print_json(net._asdict() | price | sides | {"conversations": each})
    sections = [_subject(done, net), _causes(recorded), _sizes(untouched, released), _levers(net)]
    sections.append(_verdict(net, len(done)))
    remarks = {
        BOUND: any(one.outcome.bound and one.host not in ("codex", "dsh") for one in done),
        DEFERRED: net.levers["deferred tools"] > 0,
        CODEX: any(one.host == "codex" for one in done),
    }
    sections += [remark for remark, holds in remarks.items() if holds]
    longest = max((one.outcome for one in done), key=lambda outcome: len(outcome.untouched))
    pairs = zip(longest.prepared, longest.untouched, strict=True)
    sections += [chart([Column(ours.tokens, theirs.tokens) for ours, theirs in pairs]), CAVEAT]
    return print(*filter(None, sections), sep="\n\n")


@contextmanager
def _throwaway_client(settings: dict[str, Any]) -> Iterator[Client]:
    """A client with a store of its own, so that nothing of a replay is kept."""
    with tempfile.TemporaryDirectory(prefix="ctxkeep-") as folder:
        own = {"mode": "release", "screener_provider": "local", **settings}
        client = Client(folder, db_path=Path(folder, "store.db"), **own)
        try:
            with client:
                client.sources(1)  # a store that cannot start must not pass for "no savings"
                yield client
        finally:
            shutdown.down(client.settings.db_path, Deadline.after(30))


class _Replays:
    """Replays files, each for its own host or for this one. A request is counted once in all."""

    def __init__(self, client: Client, host: str | None) -> None:
        self._client, self._host = client, host
        self._requests: replayer.Seen = set()
        self._usages: set[tuple[str, Usage]] = set()  # each with its model

    def of(self, file: Path) -> list[_Replayed]:
        """The file's replay, unless other files have had all its requests."""
        try:
            recording = transcripts.read(file)
            if lines := recording.malformed:
                named = ", ".join(map(str, lines[:MOST_LINES])) + ", …" * (len(lines) > MOST_LINES)
                click.echo(
                    f"{file}: malformed rows passed over: {len(lines)} (line {named})", err=True
                )
            done = self._replay(file, recording)
        except OSError as error:
            raise BadInput(f"cannot read {file}: {error.strerror}") from None
        except BadInput as error:
            raise BadInput(f"{file}: {error}") from None
        return [done] if done.outcome.untouched else []

    def _replay(self, file: Path, recording: Recording) -> _Replayed:
        settings, host = self._client.settings, self._host or recording.host or plugins.LIBRARY
        name = settings.tariff or tariffs.tariff_name(recording.model)
        own: dict[str, Any] = {"model": settings.model or recording.model}
        if recording.hour_long_cache and name == "anthropic":
            own |= {k: v for k, v in tariffs.HOUR_LONG_CACHE.items() if not getattr(settings, k)}
        plugin = plugins.plugin_of(self._client, host, str(file), **own)
        outcome, tariff = replayer.run(recording, plugin, seen=self._requests), plugin.keeper.tariff
        usages = [
            u
            for u in recording.usages.values()
            if u.input and (recording.model, u) not in self._usages
        ]
        self._usages.update((recording.model, usage) for usage in usages if usage.time)
        recorded = bill.by_cause(usages, tariff, outcome.prompt)
        return _Replayed(
            file, host, recording.model, name, tariff.hit, recorded, outcome, recording.malformed
        )


def _replay_all(replays: _Replays, paths: list[Path], project: str, limit: int) -> list[_Replayed]:
    """Replay the files. One that was named must be readable; one that was found is passed over."""
    folders = [path for path in paths if path.is_dir()]
    done = [one for path in dict.fromkeys(paths) if path not in folders for one in replays.of(path)]

    def readable() -> Iterator[_Replayed]:
        for file in transcripts.newest_first(folders) if paths else transcripts.of_project(project):
            try:
                yield from replays.of(file)
            except BadInput as error:
                click.echo(f"passed over: {error}", err=True)

    if not (done := [*done, *islice(readable(), limit)]):
        places = ", ".join(map(str, folders or transcripts.host_folders()))
        whose = "" if paths else f" of {project}"
        raise BadInput(f"found no transcript{whose} in {places}; give the path of one")
    return done


def _totals(requests: list[BilledRequest]) -> dict[str, Any]:
    return {
        "largest": round(max(request.tokens for request in requests)),
        "sent": round(sum(request.tokens for request in requests)),
        "bill": round(sum(request.bill for request in requests)),
        "sizes": [round(request.tokens) for request in requests],
    }


def _subject(done: list[_Replayed], net: Savings) -> str:
    models = dict.fromkeys(
        f"{one.host}, {one.model or 'no model named'}: {one.tariff or 'default'} tariff,"
        f" at a cache hit price of {one.hit_price}."
        for one in done
    )
    return "\n".join([f"Conversations: {len(done)}. Requests: {net.requests:,}.", *models])


def _causes(recorded: Counter[str]) -> str:
    if not recorded.total():
        return ""
    rows = (f"  {cause:24}{part / recorded.total():5.0%}" for cause, part in recorded.items())
    return "\n".join(["Where the recorded bill went:", *rows])


def _sizes(untouched: dict[str, Any], released: dict[str, Any]) -> str:
    labels = {"largest": "largest request", "sent": "sent", "bill": "billed"}
    rows = (f"{label:16}{untouched[key]:14,}{released[key]:14,}" for key, label in labels.items())
    return "\n".join([f"{'tokens':16}{'untouched':>14}{'ctxkeep':>14}", *rows])


def _levers(net: Savings) -> str:
    rows = (f"  {lever:22}{part:6.1f}%" for lever, part in net.levers.items() if part)
    return "\n".join(["Saved of the input bill, by lever:", *rows])


def _verdict(net: Savings, conversations: int) -> str:
    def change(saved: float) -> str:
        return f"{abs(saved)}% {'lower' if saved >= 0 else 'higher'}"

    lines = [
        f"The input bill is {change(net.bill_saved)}, and the bill with output"
        f" {change(net.whole_saved)}, after all costs.",
        f"Folds: {net.folds}. Misses: {net.misses}, each paid for with a fetch and another request."
        f" Edits whose lines were visible: {net.edits_visible:g}%.",
    ]
    if conversations > 1:
        middle = f"The median conversation's input bill is {change(net.median_saved)}."
        lines.insert(1, f"{middle} Dearer: {net.dearer} of {conversations}.")
    if net.whole_saved < LITTLE:
        gain = "little" if net.whole_saved > 0 else "little or nothing"
        lines.append(f"ctxkeep would save {gain} here. Do not adopt it for the bill alone.")
    return "\n".join(lines)
