"""The bridge for pi."""

from functools import partial

from ctxkeep.pi import results
from ctxkeep.plugin import rewriting
from ctxkeep.plugin.bridge import Adapter, serve
from ctxkeep.plugin.results import replacement

_RESERVE = 16_384  # tokens that pi keeps free by default


def main() -> None:
    """Serve the host on standard input and output, until it goes."""
    sessions = rewriting.rules(lambda window, _: window - _RESERVE, lends_model=True)
    serve(Adapter("pi", partial(replacement, results.unwrap), sessions))


if __name__ == "__main__":
    main()
