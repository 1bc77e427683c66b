"""The plugin in the real Claude Code. Each test asserts on what the model is sent."""

import json
import re
import shutil
import sys

from claude_host import bash
from cli_host import BUILD_DETAIL, BUILD_ERROR, DETAILS_LINE, TOKEN
from harness import ROOT, need, until
from installing import installed_from_wheel
from scripted_model import call, results, say

CUT = "Claude Code had cut this output"


def ref_in(text):
    return re.search(r"as ref (\w+)", text)[1]


def copies(host):
    return list(host.temp.glob("*/ctxkeep-*"))


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_from_the_wheel_to_a_digest_a_resume_and_uninstall(bare_host, tmp_path):
    host = bare_host
    host.python = installed_from_wheel(tmp_path / "wheel")
    host.settings.parent.mkdir()
    host.settings.write_text(mine := '{\n\t"theme":  "dark", "env": {"A": "é"}\n}')
    for _ in range(2):
        assert host.ctxkeep("claude", "install").returncode == 0
    build, (show_diff, diff) = host.write_build(), host.write_diff()

    requests = host.turn(
        bash(build), call("ctx_search", query=BUILD_DETAIL), bash(show_diff), bash(f"{build}; true")
    )
    listed = {tool["name"] for tool in requests[0]["tools"] if "ctx_" in tool["name"]}
    assert listed == {f"ctx_{name}" for name in ("search", "read", "index")}
    digest, found, shown_diff, of_success = results(requests[-1])
    assert digest.startswith("Exit code 2\n")
    assert BUILD_ERROR in digest
    assert (len(digest) < 5000, BUILD_DETAIL in digest, CUT in digest) == (True, False, False)
    assert DETAILS_LINE in found
    assert (len(diff) > 10_000, shown_diff) == (True, diff.rstrip())
    assert "All 7000 lines are stored" in of_success
    assert copies(host) == []

    read = call("ctx_read", ref=ref_in(digest), lines="5201,7000")
    resumed = results(
        host.turn(read, call("ctx_read", ref="none"), options=["-c", "--permission-mode", "plan"])[
            -1
        ]
    )
    assert resumed[0] == digest
    assert ("module_6999.c" in resumed[-2], TOKEN in resumed[-2]) == (True, False)
    assert "none" in resumed[-1]

    assert host.ctxkeep("claude", "uninstall").stdout == "Removed from Claude Code.\n"
    assert host.settings.read_text() == mine
    assert list(host.settings.parent.rglob("*ctxkeep*")) == []
    requests = host.turn(bash(build))
    assert "ctx_search" not in json.dumps(requests[0]["tools"])
    assert BUILD_ERROR not in results(requests[-1])[0]


def test_the_sandbox_and_deny_rules_hold(host):
    need(shutil.which("bwrap") and shutil.which("socat"), "bubblewrap and socat")
    host.configure(
        sandbox={"enabled": True, "failIfUnavailable": True},
        permissions={"deny": ["Bash(touch:*)", "ctx_read"], "ask": ["ctx_index"]},
    )
    requests = host.turn(
        bash("touch denied" + " denied" * 900),
        bash(f"echo x >~/escaped; {host.write_build()}"),
        call("ctx_index", text="refused text"),
        call("ctx_search", query="refused"),
        call("ctx_read", ref="any"),
    )
    denied, digest, _, found, read = results(requests[-1])
    assert "No such tool" in read
    assert "stored as ref" not in denied
    assert (denied.endswith("has been denied."), (host.work / "denied").exists()) == (True, False)
    assert (BUILD_ERROR in digest, (host.home / "escaped").exists()) == (True, False)
    assert found == "Nothing stored in this project matches."
    assert copies(host) == []


def test_a_sandbox_that_hides_the_wrapper_costs_only_the_cut_part(host):
    need(shutil.which("bwrap") and shutil.which("socat"), "bubblewrap and socat")
    hidden = {"denyRead": [str(host.settings.with_name("ctxkeep"))]}
    host.configure(sandbox={"enabled": True, "failIfUnavailable": True, "filesystem": hidden})
    (digest,) = results(host.turn(bash(host.write_build()))[-1])
    assert (digest.startswith("Exit code 2\n"), CUT in digest) == (True, True)


def test_the_shell_is_as_it_was(host):
    prefix = script(host.home / "my prefix", 'VIA="$1" exec bash -c "$2"')
    hook = {"type": "command", "command": 'cat >/dev/null; echo "hook $VIA" >>~/hooks'}
    host.configure(
        env={"CLAUDE_CODE_SHELL_PREFIX": f"{prefix} -mine"},
        hooks={"PostToolUse": [{"hooks": [hook]}]},
    )
    (host.work / "sub").mkdir()
    requests = host.turn(
        bash("cd sub"),
        bash("basename $PWD; echo $VIA; env | grep CLAUDE_CTXKEEP; echo two >&2; exit 7"),
        bash("sleep 300 & echo $! >pid; echo left"),
        bash("kill $(cat pid)"),
    )
    assert results(requests[-1])[1:3] == ["Exit code 7\nsub\n-mine\ntwo", "left"]
    assert set((host.home / "hooks").read_text().splitlines()) == {"hook -mine"}
    assert copies(host) == []


def test_a_subagent_and_other_tools(host):
    build = host.write_build()
    server = {"command": sys.executable, "args": [str(ROOT / "tests/support/claude_mcp_server.py")]}
    servers = json.dumps({"mcpServers": {"logs": server | {"alwaysLoad": True}}})
    options = ["--allowedTools", "Bash,Agent,mcp__logs__show", "--mcp-config", servers]

    requests = host.turn(
        call("Agent", description="Build", prompt="Build it.", run_in_background=False),
        bash(build),
        call("ctx_search", query=BUILD_DETAIL),
        say(report := "The build fails. " * 400),
        call("mcp__logs__show", path="build.sh"),
        call("mcp__logs__show", path="build.sh", fail=True),
        call("Read", file_path=str(host.work / "build.sh"), limit=300),
        options=options,
    )
    digest, found = results(requests[3])
    assert (BUILD_ERROR in digest, DETAILS_LINE in found) == (True, True)
    reported, saved, failed, read = results(requests[-1])
    assert report.strip() in reported
    assert "All 7003 lines are stored" in saved
    assert CUT in failed
    assert ("module_298.c" in read, "ctx_read" in read) == (True, False)


def test_without_python_or_a_store_the_host_is_as_it_was(bare_host):
    host = bare_host
    python = host.home / "python"
    host.env["CTXKEEP_PYTHON_PATH"] = script(python, "kill -9 $$")
    host.env["CTXKEEP_DB_PATH"] = str(store := host.home / "store.db")
    store.write_text("This is no database. " * 100)
    host.ctxkeep("claude", "install")
    build = host.write_build()

    def after(change, step):
        return lambda request: (change(), step)[1]

    requests = host.turn(
        bash(build),
        after(python.unlink, bash(build)),
        call("ctx_search", query=BUILD_DETAIL),
        after(lambda: script(python, f'exec {sys.executable} "$@"'), bash(build)),
    )
    killed, missing, search, broken_store = results(requests[-1])
    assert killed == missing == broken_store
    assert (killed.startswith("Exit code 2\n"), "characters truncated" in killed) == (True, True)
    assert "ctxkeep does not run" in search
    assert copies(host) == []
    checks = json.loads(host.ctxkeep("doctor", "--json").stdout)["checks"]
    assert [check["state"] for check in checks if check["name"] == "claude"] == ["ok"]


def test_an_interrupted_command_leaves_no_folder(host):
    host.model.steps.append(bash("touch started; sleep 600"))
    with host.running("--allowedTools", "Bash") as claude:
        claude.type("Go.")
        until((host.work / "started").exists)
        assert copies(host)
        claude.interrupt()
        until(lambda: not copies(host))
