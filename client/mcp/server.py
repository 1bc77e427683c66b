"""Serves the tools to an MCP host over standard input and output."""

import asyncio
import json
import re
import sys
import threading
import time
from collections.abc import AsyncIterator
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ctxkeep import __version__, tools
from ctxkeep.client import Client
from ctxkeep.common.text.decode import scrub
from ctxkeep.common.transport.call import OnProgress
from ctxkeep.mcp.listing import INSTRUCTIONS, listed_tools

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_PARALLEL_CALLS = 512


def serve(client: Client) -> None:
    """Serve until the host closes standard input."""
    anyio.run(_serve, client)


async def _serve(client: Client) -> None:
    threads = anyio.CapacityLimiter(_PARALLEL_CALLS)
    language = client.settings.language
    listed = listed_tools(language)

    async def list_tools(*_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(request: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if all(tool.name != params.name for tool in listed):
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name}")
        arguments = dict(params.arguments or {})
        arguments.pop("description", None)  # models are used to giving their shell tool one
        cancel = threading.Event()
        context = tools.Context(client, cancel=cancel, progress=_progress_sender(request))
        call = context, params.name, arguments
        try:
            answer = await anyio.to_thread.run_sync(
                lambda: tools.call(*call), abandon_on_cancel=True, limiter=threads
            )
        finally:
            cancel.set()  # the SDK cancels this task, not the thread
        content = types.TextContent(type="text", text=answer.text)
        return types.CallToolResult(content=[content], is_error=answer.is_error)

    server = Server(
        "ctxkeep",
        version=__version__,
        instructions=INSTRUCTIONS(language),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server(stdin=_Input(sys.stdin)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _progress_sender(request: Any) -> OnProgress | None:
    """What sends the seconds so far and the latest line, if the host asked for progress."""
    if (request.meta or {}).get("progress_token") is None:
        return None
    began, loop = time.monotonic(), asyncio.get_running_loop()

    def send(line: str) -> None:
        report = request.session.report_progress(round(time.monotonic() - began, 2), None, line)
        asyncio.run_coroutine_threadsafe(report, loop)

    return send


class _Input(anyio.AsyncFile[str]):
    """Standard input, with lone surrogates replaced.

    The SDK refuses a message with half an emoji in it, which JavaScript hosts do send.
    """

    async def __aiter__(self) -> AsyncIterator[str]:
        read = sys.stdin.buffer.readline
        while data := await anyio.to_thread.run_sync(read, abandon_on_cancel=True):
            line = data.decode(errors="replace")
            yield _mended(line) if _SURROGATE.search(line) else line


def _mended(line: str) -> str:
    """The message without lone surrogates, but for commands and paths: those are never altered."""

    def mend(members: dict[str, Any]) -> dict[str, Any]:
        return {
            name: scrub(value)
            if isinstance(value, str) and name not in ("command", "cwd")
            else value
            for name, value in members.items()
        }

    try:
        return json.dumps(json.loads(line, object_hook=mend))
    except (ValueError, RecursionError):
        return line
