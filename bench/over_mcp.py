"""ctxkeep and context-mode, both driven over MCP by the same minimal client."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
from rig import cluster, in_turn, pss, sampling, scratch, timed, until_indexed

from ctxkeep import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline


class Host:
    def __init__(self, argv: list[str], cwd: Path, env: dict[str, str]) -> None:
        self.server = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self._id = 0
        me = {"name": "bench", "version": "1"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=me)
        self._send({"method": "notifications/initialized"})

    def call(self, tool: str, **arguments: object) -> str:
        return str(self._ask("tools/call", name=tool, arguments=arguments)["content"][0]["text"])

    def close(self) -> None:
        self.server.terminate()
        self.server.communicate()

    def _send(self, message: dict[str, object]) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.server.stdin, flush=True)

    def _ask(self, method: str, **params: object) -> Any:
        self._id += 1
        self._send({"id": self._id, "method": method, "params": params})
        assert self.server.stdout
        replies = map(json.loads, self.server.stdout)
        return next(reply for reply in replies if reply.get("id") == self._id)["result"]


def time_to_first_result() -> float:
    """Seconds from starting ctxkeep's server, with nothing else running, to a command's result."""
    with scratch() as project:
        started = time.perf_counter()
        host = Host([sys.executable, "-m", "ctxkeep", "mcp"], project, dict(os.environ))
        assert "hi" in host.call("ctx_exec", command="echo hi")
        taken = time.perf_counter() - started
        host.close()
        return taken


def ctxkeep(outputs: list[bytes], queries: list[str]) -> dict[str, float]:
    with scratch() as project, Client(project) as ctx:
        started = time.perf_counter()
        host = Host([sys.executable, "-m", "ctxkeep", "mcp"], project, dict(os.environ))
        figures = _measure(
            project,
            outputs,
            queries,
            started,
            run=lambda command: host.call("ctx_exec", command=command),
            search=lambda query: host.call("ctx_search", query=query),
            settle=lambda: until_indexed(ctx),
            processes=lambda: [psutil.Process(host.server.pid), *cluster(ctx)],
        )
        host.close()
        shutdown.down(ctx.settings.db_path, Deadline.after(60))
        return figures | {"disk bytes per byte": ctx.status().store_bytes / sum(map(len, outputs))}


def context_mode(bundle: Path, outputs: list[bytes], queries: list[str]) -> dict[str, float]:
    """It runs with no network, since it checks for updates, and with a throwaway HOME."""
    with scratch() as project:
        (home := project.parent / "peer").mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": str(home)} | {
            f"CONTEXT_MODE_SEARCH_{limit}_AFTER": "100000" for limit in ("BLOCK", "MAX_RESULTS")
        }
        started = time.perf_counter()
        host = Host(["unshare", "-rn", "node", str(bundle.resolve())], project, env)
        figures = _measure(
            project,
            outputs,
            queries,
            started,
            run=lambda command: host.call("ctx_execute", language="shell", code=command),
            search=lambda query: host.call("ctx_search", queries=[query]),
            settle=lambda: None,
            processes=lambda: [psutil.Process(host.server.pid)],
        )
        size = sum(path.stat().st_size for path in home.rglob("*.db"))
        host.close()
        return figures | {"disk bytes per byte": size / sum(map(len, outputs))}


def _measure(
    project: Path,
    outputs: list[bytes],
    queries: list[str],
    started: float,
    run: Callable[[str], str],
    search: Callable[[str], str],
    settle: Callable[[], None],
    processes: Callable[[], list[psutil.Process]],
) -> dict[str, float]:
    assert "hi" in run("echo hi")
    figures = {"start to first result, ms": (time.perf_counter() - started) * 1e3}
    echo, bare = in_turn(
        200,
        lambda: run("echo hi"),
        lambda: subprocess.run(["bash", "-c", "echo hi"], capture_output=True),
    )
    members = processes()
    figures |= {"echo over bare": echo / bare, "idle memory, MB": pss(members) / 1e6}
    for n, output in enumerate(outputs):
        (project / f"{n}.log").write_bytes(output)
    with sampling(lambda: pss(members), 0.2) as memory:
        start = time.perf_counter()
        times = [timed(run, f"cat {project}/{n}.log; exit 1") for n in range(len(outputs))]
        settle()
        rate = sum(map(len, outputs)) / 1e6 / (time.perf_counter() - start)
    return figures | {
        "4 MB failed command, ms": statistics.median(times) * 1e3,
        "storing, MB/s": rate,
        "peak memory, MB": max(memory) / 1e6,
        "mean search, ms": statistics.mean(timed(search, query) for query in queries) * 1e3,
    }
