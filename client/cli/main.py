"""The entry point of the command line: turns errors into messages and exit statuses."""

import io
import os
import sys

from ctxkeep.cli.plain_exec import exit_as, plain_command
from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.text.clean import clean_document


def complain(message: str) -> None:
    """Print a message on standard error, without any terminal escapes that it holds."""
    print(f"ctxkeep: {clean_document(message)}", file=sys.stderr)


def main() -> None:
    """Run the command that the arguments name."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os._exit(141)  # the reader has gone, and a normal exit would try to flush again
    except Error as error:
        complain(str(error))
        # As with `timeout` and `env`, 125 tells our failure from the command's own status.
        sys.exit(125 if sys.argv[1:2] == ["exec"] else 2 if isinstance(error, BadInput) else 1)


def _dispatch(arguments: list[str]) -> None:
    if (command := plain_command(arguments)) is None:
        from ctxkeep.cli.app import app

        app(prog_name="ctxkeep", windows_expand_args=arguments[:1] == ["index"])
    else:
        with Client() as ctx:
            run = ctx.exec(command)
            print(run.text, flush=True)
        exit_as(run)
