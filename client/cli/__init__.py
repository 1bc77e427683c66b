"""The command line."""

import io
import sys

from ctxkeep.broker.errors import BadInput, Error


def main() -> None:
    from ctxkeep.cli.app import app
    from ctxkeep.cli.common import complain

    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="ctxkeep", windows_expand_args=sys.argv[1:2] == ["index"])
    except Error as error:
        complain(str(error))
        # As with `timeout` and `env`, 125 tells our failure from the command's own status.
        sys.exit(125 if sys.argv[1:2] == ["exec"] else 2 if isinstance(error, BadInput) else 1)
