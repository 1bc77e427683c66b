"""What the bridge has to be told about a host."""

from collections.abc import Callable
from typing import NamedTuple

from ctxkeep import tools
from ctxkeep.plugin.channel import HostRequest, Json
from ctxkeep.plugin.results import ResultReader
from ctxkeep.plugin.sessions import SessionRules


class Host(NamedTuple):
    """One host's part of the bridge."""

    name: str  # as in `ctxkeep NAME install`
    read_result: ResultReader
    sessions: SessionRules
    # Turns the settings that the host keeps for the plugin into keywords for the Client.
    settings: Callable[[object], dict[str, object]] = lambda row: {}
    # Runs ctx_exec under the host's rules. Without it, the bridge runs no command.
    run_command: Callable[[tools.Context, Json, HostRequest], tools.Answer] | None = None
