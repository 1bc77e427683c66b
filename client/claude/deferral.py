"""Chooses the host's tools that load on demand: large ones that this user never calls."""

import re
from contextlib import suppress
from pathlib import Path

from ctxkeep import host_homes
from ctxkeep.claude.marketplace import NAME
from ctxkeep.client import Client
from ctxkeep.plugin.abilities import RARELY_USED
from ctxkeep.plugin.channel import Json

_CALL = re.compile(
    rb'"type":"tool_use","id":"[^"]*","name":"(%b)"' % "|".join(RARELY_USED).encode()
)


def to_defer(client: Client, request: Json) -> list[str]:
    """The tools to defer in a new conversation. The host keeps that choice in its transcript."""
    unused = [tool for tool in RARELY_USED if not (_called() / tool).exists()]
    return unused if client.settings.defer_tools and client.settings.enabled else []


def remember_call(client: Client, request: Json) -> None:
    """Keep a tool in the prompt of later conversations, since the user's agent has called it."""
    _remember(request["tool"])


def remember_past_calls() -> None:
    """Do so for the calls in the transcripts that the host still has."""
    for transcript in (host_homes.claude() / "projects").rglob("*.jsonl"):
        with suppress(OSError), transcript.open("rb") as lines:
            for tool in {tool for line in lines for tool in _CALL.findall(line)}:
                _remember(tool.decode())


def _remember(tool: str) -> None:
    if tool in RARELY_USED:
        _called().mkdir(exist_ok=True)
        (_called() / tool).touch()


def _called() -> Path:
    """A folder with an empty file for each tool that was called."""
    return host_homes.claude() / NAME / "called"
