"""`ctxkeep exec` apart from its options, so that the usual call need not load the parser."""

import sys

from ctxkeep.common.wire.exec import Result


def plain_command(arguments: list[str]) -> str | list[str] | None:
    """The command, if the arguments are `exec 'COMMAND'` or `exec -- ARG...` and nothing else."""
    match arguments:
        case ["exec", "--", *argv] if argv:
            return argv
        case ["exec", command] if not command.startswith("-"):
            return command
    return None


def exit_as(run: Result) -> None:
    """Exit with the status that a shell would give for this result."""
    if run.exit_code is None:
        sys.exit({"timed out": 124, "not started": 127}.get(run.ending, 137))
    sys.exit(run.exit_code if run.exit_code >= 0 else 128 - run.exit_code)
