"""The entry point of the command line: turns errors into messages and exit statuses."""

import gc
import io
import os
import sys

from ctxkeep.cli.app import app
from ctxkeep.cli.shared import complain
from ctxkeep.common.errors import BadInput, Error


def main() -> None:
    """Run the command that the arguments name."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        try:
            app(prog_name="ctxkeep", windows_expand_args=sys.argv[1:2] == ["index"])
        finally:
            gc.freeze()  # spares the collector a walk through every module at exit
            if sys.stdout:
                sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os._exit(141)  # the reader has gone, and a normal exit would try to flush again
    except Error as error:
        complain(str(error))
        sys.exit(_failure_status(error))
    except OSError as error:  # such as standard output on a full disk
        complain(str(error))
        os._exit(_failure_status(error))


def _failure_status(error: Exception) -> int:
    """As with `timeout` and `env`, 125 tells our failure from the status of a command."""
    return 125 if sys.argv[1:2] == ["exec"] else 2 if isinstance(error, BadInput) else 1
