"""Whatever is wrong with our side, the real host's session stays usable."""

import threading

import psutil
import pytest
from builds import LONG_COMMAND, LONG_OUTPUT
from harness import alive, until, written_pid
from scripted_model import bash, call, results, sent, text_of


def once_running(pid_file, act):
    """Acts when a command has written its pid."""
    thread = threading.Thread(target=lambda: (written_pid(pid_file), act()), daemon=True)
    thread.start()


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"pythonPath": "/no/such/python"}, "/no/such/python ENOENT; run `ctxkeep dsh install`"),
        ({"baselineTool": 3}, "unknown setting 'baselineTool' in the ctxkeep row"),
    ],
    ids=["missing Python", "bad setting"],
)
def test_a_bridge_that_cannot_start_costs_only_savings(host, config, cause):
    host.configure(mode="release", **config)
    kept, search = host.use(bash(LONG_COMMAND), call("ctx_search", query="x"))
    assert text_of(kept) == LONG_OUTPUT
    assert search["is_error"]
    assert cause in text_of(search)
    assert "Still there?" in sent(host.turn("Still there?")[0])


def test_a_python_that_never_answers_is_waited_for_once(host):
    (python := host.root / "python").write_text("#!/bin/sh\necho $$ >> $0.pids\nexec sleep 600\n")
    python.chmod(0o700)
    host.configure(mode="release", pythonPath=str(python))
    request = host.turn("Count.", *(bash(LONG_COMMAND) for _ in range(3)))[-1]
    assert results(request) == [LONG_OUTPUT] * 3
    (pid,) = (host.root / "python.pids").read_text().split()
    host.stop()
    assert not alive(int(pid))


def test_a_broken_store_loses_no_output(host, home):
    home.mkdir()
    (home / "store.db").write_bytes(junk := b"not a database" * 100)
    kept, ran, search = host.use(
        bash(LONG_COMMAND), call("ctx_exec", command="echo hi"), call("ctx_search", query="x")
    )
    assert text_of(kept) == LONG_OUTPUT
    assert text_of(ran) == "hi\n[exit code: 0]"
    assert "store.db" in text_of(search)
    assert "Still there?" in sent(host.turn("Still there?")[0])
    assert (home / "store.db").read_bytes() == junk


def test_a_cancel_or_a_killed_or_hung_bridge_ends_the_command_and_not_the_session(host, cancel):
    host.env["DSH_PERMISSION_MODE"] = "danger-full-access"  # so that pids are this namespace's
    host.configure(mode="release", cacheHitPrice=1)

    def sleeper(name):
        return call("ctx_exec", command=f"echo $$ >> {name}; exec sleep 600")

    once_running(host.work / "cancelled", cancel)
    host.turn("Sleep.", bash("seq 900"), sleeper("cancelled"), ending="aborted")
    until(lambda: not alive(written_pid(host.work / "cancelled")))

    (bridge,) = host.bridges()
    once_running(host.work / "killed", bridge.kill)
    (result,) = host.use(sleeper("killed"))
    assert "the outcome of a call under way is unknown" in text_of(result)
    until(lambda: not alive(written_pid(host.work / "killed")))  # one pid: it was not run again

    (bridge,) = host.bridges()
    bridge.suspend()
    until(lambda: bridge.status() == psutil.STATUS_STOPPED)
    digest, released = map(text_of, host.use(bash(LONG_COMMAND), call("context_release", ids=[2])))
    assert not alive(bridge.pid)
    assert "stored as ref" in digest
    assert "\n899\n900\n" in released
    assert results(host.resumed())[0].startswith("[#2 bash: seq 900")
