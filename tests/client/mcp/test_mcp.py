"""The MCP server, driven by the SDK's own client."""

import json
import os
import re
import subprocess
import sys

import anyio
import pytest
from harness import alive, pids, posix, until, written_pid
from mcp import Client, MCPError, StdioServerParameters

pytestmark = [posix, pytest.mark.usefixtures("project")]
SERVER = [sys.executable, "-m", "ctxkeep", "mcp"]


def session(scenario, **variables):
    async def run():
        server = StdioServerParameters(
            command=SERVER[0], args=SERVER[1:], env=os.environ | variables
        )
        async with Client(server) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                return result.content[0].text, result.is_error

            await scenario(client, call)

    anyio.run(run)


def test_the_tools():
    async def scenario(client, call):
        listed = (await client.list_tools()).tools
        assert [tool.name for tool in listed] == [
            "ctx_exec",
            "ctx_job",
            "ctx_index",
            "ctx_search",
            "ctx_read",
        ]
        digest, failed = await call("ctx_exec", command="seq -f row%g 9000; exit 2")
        assert failed
        assert "row4500" not in digest
        ref = re.search(r"ref (\w+)", digest)[1]
        assert "«row4500»" in (await call("ctx_search", query="row4500"))[0]
        assert (await call("ctx_read", ref=ref, lines="4500-4500"))[0].startswith("row4500\n")
        assert (await call("ctx_index", text="# A\nb", title="T"))[0].startswith("Indexed 1 chunk")
        text, failed = await call("ctx_search", query="x", limit=11)
        assert (failed, "from 1 to 10" in text) == (True, True)

    session(scenario)


def test_what_hosts_are_told_and_calls_that_are_a_little_wrong():
    async def scenario(client, call):
        assert "ctx_exec" in client.instructions
        listed = (await client.list_tools()).tools
        assert all(tool.meta == {"anthropic/alwaysLoad": True} for tool in listed)
        assert all(None not in tool.annotations.model_dump().values() for tool in listed)
        harmless = [tool.name for tool in listed if not tool.annotations.destructive_hint]
        assert harmless == ["ctx_search", "ctx_read"]
        described = await call("ctx_exec", command="true", description="Do nothing")
        assert described == ("[exit code: 0]", False)
        for name in "ctx_exe", "context_release":
            with pytest.raises(MCPError, match=f"Unknown tool: {name}") as caught:
                await call(name)
            assert caught.value.code == -32602

    session(scenario)


def test_the_workers_start_before_any_request(ctx, home):
    with subprocess.Popen(SERVER, stdin=subprocess.PIPE) as server:
        until(lambda: pids(ctx, "exec") and pids(ctx, "index"))
    assert (server.returncode, ctx.sources()) == (0, [])


def test_progress_is_sent_when_it_is_asked_for(project):
    async def scenario(client, call):
        async def on_progress(seconds, total, line):
            if (seconds > 0, line) == (True, "step 2"):
                (project / "go").touch()

        command = "echo step 1; echo step 2; until [ -e go ]; do sleep 0.01; done"
        result = await client.call_tool(
            "ctx_exec", {"command": command}, progress_callback=on_progress
        )
        assert result.content[0].text.endswith("[exit code: 0]")

    session(scenario)


def test_chinese():
    async def scenario(client, call):
        assert "命令" in (await client.list_tools()).tools[0].description
        assert await call("ctx_search", query="无") == ("本项目中没有匹配的内容。", False)

    session(scenario, CTXKEEP_LANGUAGE="zh")


def test_calls_run_in_parallel_and_can_be_cancelled():
    async def scenario(client, call):
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: call("ctx_exec", command="echo $$ >pid; sleep 300"))
            text, _ = await call(
                "ctx_exec", command="until [ -s pid ]; do sleep 0.01; done; cat pid"
            )
            group.cancel_scope.cancel()
        await anyio.to_thread.run_sync(until, lambda: not alive(int(text.split()[0])))
        assert await call("ctx_exec", command="true") == ("[exit code: 0]", False)

    session(scenario)


def test_half_an_emoji_and_a_host_that_closes_stdin(ctx):
    with subprocess.Popen(
        SERVER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def send(method, params, **id):
            message = {"jsonrpc": "2.0", "method": method, "params": params, **id}
            print(json.dumps(message), file=server.stdin, flush=True)

        host = {"name": "test", "version": "1"}
        send(
            "initialize",
            {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": host},
            id=1,
        )
        server.stdout.readline()
        send("notifications/initialized", {})
        send("tools/call", {"name": "ctx_index", "arguments": {"text": "a\ud83d b"}}, id=2)
        assert "Indexed" in server.stdout.readline()
        send("tools/call", {"name": "ctx_exec", "arguments": {"command": "echo \ud83d"}}, id=3)
        assert "error" in server.stdout.readline().lower()
        send(
            "tools/call",
            {"name": "ctx_exec", "arguments": {"command": "echo $$ >pid; sleep 300"}},
            id=4,
        )
        command = written_pid("pid")
        server.stdin.close()
        assert server.wait() == 0
    assert not alive(command)
    assert ctx.search("b")[0].text == "a� b"
