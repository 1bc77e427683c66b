"""ctx_exec under the real host's sandbox."""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from harness import python, shell_python
from real_host import API_KEY
from scripted_model import bash, call, text_of

from ctxkeep.dsh.sandbox import exposed

# Dials the test's own broker with what its connection file says, and skips the allow-list.
UNLISTED_PEER = """
from ctxkeep.common.wire import envelope
from ctxkeep.common.wire.exec import OutputOptions, RunCommand
from ctxkeep.common.wire.index import Forget
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.transport.link import Link
from ctxkeep.common.transport.folder import ClusterFolder
folder = ClusterFolder.of({store!r})
address = folder.address()
print("read the file:", address.endpoint.startswith("tcp://127.0.0.1:"))
try:
    Link(folder, address)
except OSError as error:
    print("listed:", error.strerror)
folder.allow = lambda key: None
link = Link(folder, address)
options = OutputOptions(False, True, "en", [])
run = RunCommand("touch {escape}", "bash", b"", b"/bin", b"/", {{}}, 5, 99, "p", options)
link.connected(1)
for body in Forget(None, {ref!r}), run:
    request = envelope.Request(body.service, body.service, {owner!r}, Deadline.after(9).at)
    link.send(request, envelope.encode(body))
print("answer:", link.receive(1))
link.close()
"""


def exec_(command, **arguments):
    return call("ctx_exec", command=command, **arguments)


@pytest.fixture
def outside_tmp(host):
    """Under bubblewrap a command that may write has a /tmp of its own, and would not see ours."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)
        host.stop()
        host.down(f"{folder}/store.db")


def test_in_read_only_mode_a_command_runs_but_gains_nothing(host, home):
    host.env["DSH_PERMISSION_MODE"] = "read-only"
    host.configure(mode="auto")  # so that the second listing does not refer to the first
    ours, theirs, write, _ = host.use(
        exec_("env | sort"),
        bash("env | sort"),
        exec_("touch made"),
        call("ctx_index", text="kept as it was"),
    )
    assert "DSH_SESSION_ID" in text_of(theirs)
    assert text_of(ours) == text_of(theirs) + "[exit code: 0]"
    assert API_KEY not in text_of(ours)
    assert write["is_error"]
    assert "Read-only file system" in text_of(write)
    assert "[sandbox: the mode is read-only" in text_of(write)

    (bridge,) = host.bridges()
    (supervisor,) = (
        p for p in bridge.children() if "ctxkeep.common.processes.supervisor" in p.cmdline()
    )
    (source,) = json.loads(host.ctxkeep("list", "--json"))
    peer = UNLISTED_PEER.format(
        store=str(home / "store.db"),
        escape=host.work / "escaped",
        ref=source["ref"],
        owner=supervisor.cmdline()[5],
    )
    nested = "from ctxkeep import Client; print(Client().exec('touch escaped').text)"
    called, own_client = host.use(exec_(shell_python(peer)), exec_(shell_python(nested)))
    assert text_of(called).splitlines() == [
        "read the file: True",
        "listed: Read-only file system",
        "answer: None",
        "[exit code: 0]",
    ]
    assert "cannot use the store" in text_of(own_client)
    assert json.loads(host.ctxkeep("list", "--json")) == [source]
    assert list(host.work.iterdir()) == []


def test_a_command_writes_in_the_workspace_and_not_in_the_cluster(host, outside_tmp):
    host.configure(dbPath=str(outside_tmp / "store.db"))
    peers = outside_tmp / "store.db.cluster/peers"
    inside, cluster, moved, cmd = host.use(
        exec_("touch made"),
        exec_(f"touch {peers}/key"),
        exec_("touch key", cwd=str(peers)),
        exec_("dir", language="cmd"),
    )
    assert not inside["is_error"]
    assert (host.work / "made").exists()
    assert "Read-only file system" in text_of(cluster)
    assert "Read-only file system" in text_of(moved)
    assert text_of(cmd).startswith("The command was not run: cmd cannot")


def test_a_store_in_the_workspace_stops_ctx_exec_and_nothing_else(host):
    host.configure(dbPath=str(host.work / "store.db"))
    refused, digested = map(text_of, host.use(exec_("touch made"), bash("seq 9000")))
    assert "sandboxed commands can write to ctxkeep's store" in refused
    assert not (host.work / "made").exists()
    assert "stored as ref" in digested


def test_a_server_runs_as_a_job_in_the_sandbox_and_may_clean_up(host):
    serve = f"{Path(sys.executable).resolve()} -u -m http.server 0 --bind 127.0.0.1"
    command = f"trap 'sleep 0.2; rm lock' TERM; touch lock {host.root}/out; {serve}"
    (started,) = host.use(exec_(command, background=True))
    ref = re.search(r"ref (\w+)", text_of(started))[1]
    (ready,) = host.use(call("ctx_job", ref=ref, until="Serving HTTP"))
    port = re.search(r"port (\d+)", text_of(ready))[1]
    fetch = (
        f"import urllib.request as u; print(u.urlopen('http://127.0.0.1:{port}/?quokka').read())"
    )
    assert "lock" in host.isolation.run(*python(fetch)).stdout
    seen, found, stopped, long = host.use(
        call("ctx_job", ref=ref, until="quokka"),
        call("ctx_search", query="GET /?quokka"),
        call("ctx_job", ref=ref, stop=True),
        exec_("wc -l <<END\n" + "a line of a long text\n" * 9000 + "END"),
    )
    assert ("GET /?quokka" in text_of(seen), ref in text_of(found)) == (True, True)
    assert text_of(stopped).endswith("[stopped]")
    assert [(host.work / "lock").exists(), (host.root / "out").exists()] == [False, False]
    assert text_of(long) == "9000\n[exit code: 0]"


def test_full_access_is_unconfined_and_still_hides_the_key(host):
    host.env["DSH_PERMISSION_MODE"] = "danger-full-access"
    (result,) = host.use(exec_(f"touch {host.root}/made; echo [$DEEPSEEK_API_KEY]"))
    assert text_of(result) == "[]\n[exit code: 0]"
    assert (host.root / "made").exists()


def test_an_agent_without_the_hosts_shell_tool_gets_none_from_us(host):
    host.rows.append({"id": "tool-bash", "disabled": True})
    (result,) = host.use(exec_("touch made"))
    assert text_of(result).startswith("The command was not run: the host gives this agent no shell")
    assert not (host.work / "made").exists()


def test_without_bubblewrap_a_command_does_not_run_unconfined(host):
    (programs := host.root / "bin").mkdir()
    (programs / "bash").symlink_to(shutil.which("bash"))
    host.env |= {"PATH": str(programs), "DSH_PERMISSION_MODE": "read-only"}
    ours, theirs = host.use(exec_(": > made"), bash(": > made"))
    assert ours["is_error"]
    if theirs["is_error"]:  # else the host has Landlock to fall back on
        why = text_of(theirs).removeprefix("Error: ")
        assert text_of(ours) == f"The command was not run: {why}"
    assert not (host.work / "made").exists()


def test_which_stores_a_sandbox_exposes(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    default = "/home/ada/.local/share/ctxkeep/store.db"
    assert not exposed(default, "/home/ada/app", private_tmp=True)
    assert not exposed(default, "/home/ada", private_tmp=True)
    assert exposed(default, "/home/ada/.local", private_tmp=True)
    assert not exposed("/tmp/store.db", "/home/ada/app", private_tmp=True)
    assert exposed(str(Path("/tmp/store.db").resolve()), "/home/ada/app", private_tmp=False)
