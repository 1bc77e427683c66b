"""Puts the MCP server into Codex's configuration, takes it out, and checks it."""

import os
from pathlib import Path

from ctxkeep import host_homes
from ctxkeep.codex import config
from ctxkeep.common import RELEASE
from ctxkeep.common.errors import Error
from ctxkeep.common.settings import load
from ctxkeep.plugin.files import read_whole, using, write_whole
from ctxkeep.plugin.installation import Installation
from ctxkeep.plugin.interpreter import answer, chosen_python, runs_this_release

_AGAIN = "Run `ctxkeep codex install`."
_SLOW_START_MS = 3000  # the server can need this long on a busy machine


def config_file() -> Path:
    return host_homes.codex() / "config.toml"


def install() -> Path:
    """Add or update the server. Returns the file that has it."""
    python = chosen_python(load({}))
    if fault := _sdk_fault([python, *config.ARGS]):
        raise Error(fault)
    with using(path := config_file()):
        if (after := config.with_server(before := read_whole(path), python)) != before:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, after)
    return path


def uninstall() -> bool:
    """Remove what `install` added. Returns whether there was any of it."""
    with using(path := config_file()):
        if (after := config.without_server(before := read_whole(path))) == before:
            return False
        if after or path.is_symlink():
            write_whole(path, after)
        else:
            path.unlink()
    return True


def installations() -> list[Installation]:
    """The server in the user's Codex, however it was added."""
    path = config_file()
    if not (os.path.isfile(path) and os.access(path, os.R_OK) and b"ctxkeep" in path.read_bytes()):
        return []
    try:
        with using(path):
            if config.server_in(text := read_whole(path)) is None:
                return []
            return [Installation(str(path), *_fault(text))]
    except Error as error:
        return [Installation(str(path), str(error), "Correct that file.")]


def _fault(text: str) -> tuple[str, str]:
    server, grace = config.server_in(text), config.parse(text).get(config.GRACE)
    if server.get("enabled") is False:
        return "the server is disabled", "Remove `enabled = false`."
    if grace is None or "omit_tools_from" not in server:
        return "Codex will not list the tools in its first request", _AGAIN
    if isinstance(grace, int) and 0 < grace < _SLOW_START_MS:
        return "Codex may not wait for the server", f"Raise {config.GRACE} to {config.GRACE_MS}."
    arguments = list(map(str, server.get("args", [])))
    argv = [str(server.get("command", "")), *arguments]
    if "mcp" not in arguments or not runs_this_release(argv[: 1 + arguments.index("mcp")]):
        remedy = _AGAIN if arguments == config.ARGS else "Correct the server's command."
        return f"{argv[0]} does not run ctxkeep {RELEASE}", remedy
    fault = _sdk_fault(argv)
    return fault, "Then restart Codex." if fault else ""


def _sdk_fault(argv: list[str]) -> str:
    """What the server that these arguments start says that it lacks. Empty: nothing."""
    return answer([*argv, "--check"]).partition("ctxkeep: ")[2]
