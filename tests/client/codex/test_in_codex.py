"""The MCP server in the real Codex. Each test asserts on what the model is sent."""

import json
import re

import psutil
import pytest
from cli_host import BUILD_DETAIL, BUILD_ERROR, DETAILS_LINE
from codex_host import Codex, collaboration, ours, results, use
from installing import installed_from_wheel
from scripted_model import say


@pytest.fixture
def host(tmp_path):
    with Codex(tmp_path) as host:
        yield host


def reply(output):
    """The text of an MCP result that a script printed."""
    return json.loads(output.partition("Output:\n")[2])["content"][0]["text"]


def test_from_the_wheel_to_a_digest_a_resume_and_uninstall(host, tmp_path):
    host.python = installed_from_wheel(tmp_path / "wheel")
    host.env["CTXKEEP_HOME"] = str(host.home / "elsewhere")
    mine = host.config.read_text()
    for _ in range(2):
        assert host.ctxkeep("codex", "install").returncode == 0
    build, (show_diff, diff) = host.write_build(), host.write_diff()

    requests = host.turn(
        ours("ctx_exec", command=build, description="Build it"),
        ours("ctx_search", query=BUILD_DETAIL),
        ours("ctx_exec", command=show_diff),
        options=host.approving("ctx_exec"),
    )
    first = json.dumps(requests[0])
    assert all(f"ctx_{name}(" in first for name in ("exec", "job", "index", "search", "read"))
    digest, found, shown_diff = map(reply, results(requests[-1]))
    assert (BUILD_ERROR in digest, BUILD_DETAIL in digest, len(digest) < 5000) == (
        True,
        False,
        True,
    )
    assert DETAILS_LINE in found
    assert shown_diff.startswith(diff)
    assert BUILD_DETAIL in host.ctxkeep("search", BUILD_DETAIL).stdout

    read = ours("ctx_read", ref=re.search(r"as ref (\w+)", digest)[1], lines="-1")
    resumed = results(host.turn(read, options=["resume", "--last"])[-1])
    assert (reply(resumed[0]), "module_6999.c" in resumed[-1]) == (digest, True)

    checks = json.loads(host.ctxkeep("doctor", "--json").stdout)["checks"]
    assert [check["state"] for check in checks if check["name"] == "codex"] == ["ok"]
    assert host.ctxkeep("codex", "uninstall").stdout == "Removed from Codex.\n"
    assert host.config.read_text() == mine
    assert "ctx_search" not in json.dumps(host.turn()[0])


def test_nothing_is_approved_and_the_hosts_rules_hold(host):
    host.ctxkeep("codex", "install")
    (rules := host.config.with_name("rules")).mkdir()
    (rules / "my.rules").write_text('prefix_rule(pattern=["mkdir"], decision="forbidden")\n')
    requests = host.turn(
        ours("ctx_exec", command="touch unasked"),
        ours("ctx_index", text="unasked"),
        use("exec_command", cmd="touch confined"),
        use("exec_command", cmd="mkdir forbidden"),
        ours("ctx_search", query="unasked"),
    )
    run, index, confined, forbidden, found = results(requests[-1])
    assert ("approval" in run, "approval" in index) == (True, True)
    assert ("Read-only file system" in confined, "rejected" in forbidden) == (True, True)
    assert reply(found) == "Nothing stored in this project matches."
    assert [path.name for path in host.work.iterdir()] == [".git"]


def test_a_subagent_finds_what_is_stored(host):
    host.ctxkeep("codex", "install")
    (host.work / "notes.md").write_text("The port is 8471.")
    host.ctxkeep("index", "notes.md")
    spawn = collaboration("spawn_agent", task_name="look", message="Find the port.")
    parent = [spawn, collaboration("wait_agent", timeout_ms=120_000), say("Done.")]
    child = [ours("ctx_search", query="port"), say("Found it.")]

    def is_childs(request):
        return "x-openai-subagent" in request["client_metadata"]

    requests = host.turn(*[lambda request: (child if is_childs(request) else parent).pop(0)] * 5)
    assert "8471" in results(list(filter(is_childs, requests))[-1])[-1]


def test_a_server_that_is_killed_or_cannot_start_leaves_the_host_working(host):
    host.ctxkeep("codex", "install")

    def kill_the_server(request):
        (server,) = [
            process
            for process in psutil.Process().children(recursive=True)
            if process.cmdline()[-2:] == ["ctxkeep", "mcp"]
        ]
        server.kill()
        return ours("ctx_search", query="anything")

    echo = use("exec_command", cmd="echo still here")
    assert "still here" in results(host.turn(kill_the_server, echo)[-1])[1]
    host.env["CTXKEEP_PYTHON_PATH"] = "/no/python"
    host.ctxkeep("codex", "install")
    assert "still here" in results(host.turn(echo)[-1])[0]


def test_a_verbatim_command_comes_back_whole(host):
    host.env["CTXKEEP_VERBATIM_COMMANDS"] = "seq *"
    host.ctxkeep("codex", "install")
    noise = ours("ctx_exec", command="seq -f 'Compiling crate%g v1.0' 400")
    (shown,) = results(host.turn(noise, options=host.approving("ctx_exec"))[-1])
    assert reply(shown).count("Compiling") == 400
