"""Adds ctxkeep to the text of Codex's config.toml, and takes it out again.

`codex mcp add` cannot set what the server needs. Each option that is added here ends in `MARK`, and
no other is changed, so a value of the user's always wins. tomlkit edits the keys. The first line
and the table's header are handled as text, since tomlkit moves comments and blank lines for those.
"""

import re
import tomllib
from collections.abc import Callable
from typing import Any

import tomlkit
from tomlkit.items import Table

from ctxkeep.common.deadline import DEFAULT_DEADLINE

SERVER = "ctxkeep"
ARGS = ["-P", "-m", "ctxkeep", "mcp"]
MARK = "# added by ctxkeep"
# Codex sends its first request without a server that is not up after this long: by default, 1 s.
GRACE, GRACE_MS = "mcp_optional_startup_grace_ms", 15_000
# Codex gives a server only the variables that are named, and these decide which store it uses.
_PLACES = ["CTXKEEP_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "DSH_LOCAL_CONTEXT_DB"]
SETTINGS = [
    "db_path", "bash_path", "pwsh_path", "mask_credentials", "language", "truncation",
    "whole_chars", "max_output_bytes", "output_encoding", "max_exec_workers", "scope",
    "enabled", "verbatim_commands", "keep_days", "max_store_size",
]  # fmt: skip
_OPTIONS = {
    "omit_tools_from": ["deferred"],  # list the tools, rather than only the server's name
    "startup_timeout_sec": 30,
    "tool_timeout_sec": 630 + int(DEFAULT_DEADLINE),  # outlasts the longest `timeoutMs`
    "env_vars": _PLACES + [f"CTXKEEP_{name.upper()}" for name in SETTINGS],
}
_HEADER = rf"^[ \t]*\[mcp_servers\.{SERVER}[].].*\n?"


def server_in(text: str) -> Any:
    """The server's table, or None. Raises ValueError if the text is not a configuration."""
    servers = parse(text).get("mcp_servers", {})
    if not isinstance(servers, dict) or not isinstance(servers.get(SERVER, {}), dict):
        raise ValueError(f"mcp_servers and mcp_servers.{SERVER} must be tables")
    return servers.get(SERVER)


def parse(text: str) -> dict[str, Any]:
    return tomllib.loads(text.removeprefix("\ufeff"))


def with_server(text: str, python: str) -> str:
    """The text with the server, and with what an earlier call added brought up to date."""
    return _edited(text, lambda plain: _add(plain, python))


def without_server(text: str) -> str:
    """The text without what `with_server` added. A server that the user defined stays."""
    return _edited(text, _remove)


def _add(text: str, python: str) -> str:
    if GRACE not in parse(text):
        schema = match[0] if (match := re.match(r"#:.*\n", text)) else ""  # it has to stay first
        text = f"{schema}{GRACE} = {GRACE_MS} {MARK}\n{text.removeprefix(schema)}"
    if server_in(text) is None:
        text += f"\n[mcp_servers.{SERVER}]\n"
    document: Any = tomlkit.parse(text)
    server = document["mcp_servers"][SERVER]
    if not server or server.get("args") == ARGS:
        server.update({"command": python, "args": ARGS})
    for key, value in _OPTIONS.items():
        if key not in server or _is_marked(server, key):
            server[key] = tomlkit.item(value).comment(MARK)
    return tomlkit.dumps(document)


def _remove(text: str) -> str:
    text = re.sub(rf"(?m)^{GRACE} *=.*{MARK}\n", "", text)
    if server_in(text) is None:
        return text
    document: Any = tomlkit.parse(text)
    server = document["mcp_servers"][SERVER]
    if server.get("args") != ARGS:
        for key in [key for key in _OPTIONS if key in server and _is_marked(server, key)]:
            del server[key]
        return tomlkit.dumps(document)
    _empty(server)
    # With each header goes the line end before it, if that made a blank line or ended the file.
    headers = rf"(?m)(?<![^\n])\n{_HEADER}|\n{_HEADER}\Z|{_HEADER}"
    return re.sub(headers, "", tomlkit.dumps(document))


def _empty(table: Any) -> None:
    """Remove every value, and leave the comments: the last may be about the next table."""
    for key, value in list(table.items()):
        if isinstance(value, Table):
            _empty(value)
        else:
            del table[key]


def _is_marked(table: Any, key: str) -> bool:
    return bool(table[key].trivia.comment == MARK)


def _edited(text: str, edit: Callable[[str], str]) -> str:
    """Apply an edit, keep the file's line ends, and make sure that no other setting has changed."""
    server_in(text)
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    line_end = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
    try:
        edited = edit(text.removeprefix(mark).replace(line_end, "\n")).replace("\n", line_end)
        if _others(edited) == _others(text):
            return mark + edited
    except ValueError:
        pass
    raise ValueError("write each MCP server as a table of its own, such as [mcp_servers.name]")


def _others(text: str) -> str:
    """The settings that are not ours, in a form that can be compared even if one is `nan`."""
    settings = parse(text)
    settings.pop(GRACE, None)
    (servers := settings.pop("mcp_servers", {})).pop(SERVER, None)
    return repr((settings, servers))
