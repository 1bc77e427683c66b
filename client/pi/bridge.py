"""The bridge for pi."""

from ctxkeep.pi import results
from ctxkeep.plugin import rewriting
from ctxkeep.plugin.bridge import serve
from ctxkeep.plugin.host import Host

_RESERVE = 16_384  # tokens that pi keeps free by default


def main() -> None:
    """Serve the host on standard input and output, until it goes."""
    sessions = rewriting.rules(lambda window, _: window - _RESERVE, lends_model=True)
    serve(Host("pi", results.read, sessions))


if __name__ == "__main__":
    main()
