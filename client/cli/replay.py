"""`ctxkeep replay`: what release mode would save on a saved conversation."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctxkeep.cli.shared import JsonOption, print_json
from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput

if TYPE_CHECKING:
    from ctxkeep.conversation.replay import BilledRequest

CHART_WIDTH, CHART_HEIGHT = 60, 8
CAVEAT = (
    "A replay holds the agent's actions fixed: it shows neither task success\n"
    "nor the cost of fetching text back. Tokens are estimated as bytes / 4."
)


def replay(
    file: Annotated[Path, typer.Argument(help="OpenAI chat messages, as JSON or JSON lines.")],
    cache_hit_price: Annotated[
        float | None, typer.Option(help="A cached token's price over an uncached one's.")
    ] = None,
    context_budget: Annotated[
        int | None, typer.Option(help="Tokens past which folding does not wait until it pays.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what release mode would save on a saved conversation."""
    given = {"cache_hit_price": cache_hit_price, "context_budget": context_budget}
    price, pairs = _run(file, {key: value for key, value in given.items() if value is not None})
    before, after = zip(*pairs, strict=True)
    untouched, released = _totals(before), _totals(after)
    saved = round(100 * (1 - released["bill"] / untouched["bill"]), 1) if untouched["bill"] else 0
    folds = sum(request.rewrote for request in after)
    if as_json:
        report = {
            "requests": len(pairs),
            "folds": folds,
            "cache_hit_price": price,
            "bill_saved": saved,
            "untouched": untouched | {"sizes": [round(request.tokens) for request in before]},
            "release": released | {"sizes": [round(request.tokens) for request in after]},
        }
        return print_json(report)
    print(f"{'tokens':16}{'untouched':>12}{'release':>12}")
    for key, label in ("largest", "largest request"), ("sent", "sent"), ("bill", "billed"):
        print(f"{label:16}{untouched[key]:12,}{released[key]:12,}")
    change = f"{abs(saved)}% {'lower' if saved >= 0 else 'higher'}"
    print(f"\nThe input bill is {change} at a cache hit price of {price}. Folds: {folds}.\n")
    return print(_chart(pairs), CAVEAT, sep="\n\n")


def _run(
    file: Path, settings: dict[str, Any]
) -> tuple[float, list[tuple["BilledRequest", "BilledRequest"]]]:
    """Replay the file in a throwaway store, so that nothing of it is kept."""
    from ctxkeep.cluster import shutdown
    from ctxkeep.common.deadline import Deadline
    from ctxkeep.common.text.decode import decode
    from ctxkeep.conversation import replay

    try:
        history = replay.parse(decode(file.read_bytes()) or "")
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    with tempfile.TemporaryDirectory(prefix="ctxkeep-") as folder:
        client = Client(folder, db_path=Path(folder, "store.db"), **settings)
        try:
            with client:
                client.sources(1)  # a store that cannot start must not pass for "no savings"
                chat = client.conversation("replay", mode="release", screener_provider="local")
                price = client.settings.cache_hit_price
                return price, list(replay.run(history, chat.prepare, price))
        finally:
            shutdown.down(client.settings.db_path, Deadline.after(30))


def _totals(requests: tuple["BilledRequest", ...]) -> dict[str, int]:
    return {
        "largest": round(max(request.tokens for request in requests)),
        "sent": round(sum(request.tokens for request in requests)),
        "bill": round(sum(request.bill for request in requests)),
    }


def _chart(pairs: list[tuple["BilledRequest", "BilledRequest"]]) -> str:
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
    legend = f"{'':11}tokens in requests 1 to {len(pairs)}:  # release  . untouched"
    return "\n".join([*rows, f"{0:9} +{'-' * width}", legend])
