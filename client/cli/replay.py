"""`ctxkeep replay`: where the bill of saved conversations went, and what ctxkeep would change."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import click

from ctxkeep import checks, tools
from ctxkeep.cli.shared import json_option, print_json, project_option
from ctxkeep.client import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.decode import decode
from ctxkeep.conversation import tariffs
from ctxkeep.projects import project_name
from ctxkeep.replay import bill, replayer, transcripts
from ctxkeep.replay.bill import BilledRequest
from ctxkeep.replay.replayer import ReplayResult
from ctxkeep.replay.savings import Savings, savings

CHART_WIDTH, CHART_HEIGHT = 60, 8
LITTLE = 5  # per cent of the whole bill
BOUND = (
    "The model's reasoning is signed together with all before it. So folds come only at a user's\n"
    "input, and leave the earlier reasoning out."
)
CAVEAT = (
    "A replay holds the agent's actions fixed: it shows neither task success nor all that an\n"
    "agent needs. Here ctxkeep edits each request, as `prepare` does; a host that lets it do less\n"
    "saves less. Tokens are estimated as bytes / 3. Nothing was sent anywhere."
)


class _Replayed(NamedTuple):
    file: Path
    model: str
    tariff: str
    hit_price: float
    recorded: Counter[str]  # the bill by cause, if the file has the provider's usage
    outcome: ReplayResult


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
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
        done = _replay_all(client, list(paths), project_name(checks.folder(project)), limit)
    net = savings([one.outcome for one in done])
    recorded: Counter[str] = Counter()
    for one in done:
        recorded.update(one.recorded)
    untouched = _totals([request for one in done for request in one.outcome.untouched])
    released = _totals([request for one in done for request in one.outcome.prepared])
    if as_json:
        each = [
            {"file": str(one.file), "model": one.model, "tariff": one.tariff}
            | {"bound": one.outcome.bound, **savings([one.outcome])._asdict()}
            for one in done
        ]
        sides = {"recorded": recorded, "untouched": untouched, "release": released}
        price = {"cache_hit_price": done[0].hit_price}
        return print_json(net._asdict() | price | sides | {"conversations": each})
    sections = [_subject(done, net), _causes(recorded), _sizes(untouched, released), _verdict(net)]
    if any(one.outcome.bound for one in done):
        sections.append(BOUND)
    longest = max((one.outcome for one in done), key=lambda outcome: len(outcome.untouched))
    sections += [_chart(list(zip(longest.untouched, longest.prepared, strict=True))), CAVEAT]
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


def _replay_all(client: Client, paths: list[Path], project: str, limit: int) -> list[_Replayed]:
    """Replay the files. One that was named must be readable; one that was found is passed over."""
    folders = [path for path in paths if path.is_dir()]
    done = [_replay(client, path) for path in dict.fromkeys(paths) if path not in folders]

    def readable() -> Iterator[_Replayed]:
        for file in transcripts.newest_first(folders) if paths else transcripts.of_project(project):
            try:
                yield _replay(client, file)
            except BadInput as error:
                click.echo(f"passed over: {error}", err=True)

    if not (done := [*done, *islice(readable(), limit)]):
        places = ", ".join(map(str, folders or transcripts.host_folders()))
        whose = "" if paths else f" of {project}"
        raise BadInput(f"found no transcript{whose} in {places}; give the path of one")
    return done


def _replay(client: Client, file: Path) -> _Replayed:
    try:
        recording = transcripts.parse(decode(file.read_bytes()) or "")
        name = client.settings.tariff or tariffs.tariff_name(recording.model)
        own: dict[str, Any] = {"model": client.settings.model or recording.model}
        if recording.hour_long_cache and name == "anthropic":
            own |= tariffs.HOUR_LONG_CACHE
        keeper = client.keeper(str(file), digests=True, **own)
        schemas = len(json.dumps(tools.definitions(conversation=True)))
        outcome = replayer.run(recording, keeper, schemas)
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    usages = [usage for usage in recording.usages.values() if usage.input]
    recorded = bill.by_cause(usages, keeper.tariff, outcome.prompt)
    return _Replayed(file, recording.model, name, keeper.tariff.hit, recorded, outcome)


def _totals(requests: list[BilledRequest]) -> dict[str, Any]:
    return {
        "largest": round(max(request.tokens for request in requests)),
        "sent": round(sum(request.tokens for request in requests)),
        "bill": round(sum(request.bill for request in requests)),
        "sizes": [round(request.tokens) for request in requests],
    }


def _subject(done: list[_Replayed], net: Savings) -> str:
    models = dict.fromkeys(
        f"{one.model or 'No model named'}: {one.tariff or 'default'} tariff,"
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


def _verdict(net: Savings) -> str:
    def change(saved: float) -> str:
        return f"{abs(saved)}% {'lower' if saved >= 0 else 'higher'}"

    lines = [
        f"The input bill is {change(net.bill_saved)}, and the bill with output"
        f" {change(net.whole_saved)}, after all costs.",
        f"Folds: {net.folds}. Misses: {net.misses}, each paid for with a fetch and another request."
        f" Edits whose lines were visible: {net.edits_visible:g}%.",
    ]
    if net.whole_saved < LITTLE:
        gain = "little" if net.whole_saved > 0 else "little or nothing"
        lines.append(f"ctxkeep would save {gain} here. Do not adopt it for the bill alone.")
    return "\n".join(lines)


def _chart(pairs: list[tuple[BilledRequest, BilledRequest]]) -> str:
    width = min(CHART_WIDTH, len(pairs))
    columns = [pairs[(column + 1) * len(pairs) // width - 1] for column in range(width)]
    top = max(request.tokens for pair in pairs for request in pair)
    rows = []
    for row in range(CHART_HEIGHT, 0, -1):
        level = top * (row - 0.5) / CHART_HEIGHT
        bars = "".join(
            "#" if after.tokens > level else "." if before.tokens > level else " "
            for before, after in columns
        )
        label = f"{top * row / CHART_HEIGHT:,.0f}" if row % 4 == 0 else ""
        rows.append(f"{label:>9} |{bars}".rstrip())
    legend = f"{'':11}tokens in requests 1 to {len(pairs)}:  # ctxkeep  . untouched"
    return "\n".join([*rows, f"{0:9} +{'-' * width}", legend])
