"""The bridge for OpenCode."""

from functools import partial

from ctxkeep.opencode import results
from ctxkeep.plugin import rewriting
from ctxkeep.plugin.bridge import Adapter, serve
from ctxkeep.plugin.results import replacement

_MOST_OUTPUT = 32_000  # tokens that the host lets a reply have


def _compacts_at(window: int, max_tokens: int) -> int:
    return window - min(max_tokens or _MOST_OUTPUT, _MOST_OUTPUT)


def main() -> None:
    """Serve the host on standard input and output, until it goes."""
    serve(
        Adapter(
            "opencode",
            partial(replacement, results.unwrap),
            rewriting.rules(_compacts_at, lends_model=False),
        )
    )


if __name__ == "__main__":
    main()
