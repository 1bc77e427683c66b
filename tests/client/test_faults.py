"""Processes that die or hang, and clusters that meet."""

import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from harness import alive, cli, cli_json, pids, posix, processes, python, until, written_pid
from histories import build_log, step, user

import ctxkeep
from ctxkeep import Client

pytestmark = pytest.mark.usefixtures("home")
GATED = """if 1:
    import os, time
    open('runs', 'a').write('x'); open('pid', 'w').write(str(os.getpid()))
    while not os.path.exists('go'): time.sleep(0.01)
    print('finished ' * 1000)
"""
NOTHING = python("pass")


def process(ctx, role):
    return psutil.Process(until(lambda: pids(ctx, role))[0])


def test_clients_that_start_together_share_one_cluster(home, ctx):
    code = "import ctxkeep, os; ctxkeep.Client().index(f'client{os.getpid()} was here')"
    clients = [subprocess.Popen(python(code)) for _ in range(4)]
    assert [client.wait() for client in clients] == [0] * 4
    assert len(ctx.sources()) == 4
    status = ctx.status()
    assert [p.role for p in status.processes] == ["broker", "index"]
    cluster = {p.pid for p in status.processes}
    until(lambda: all(p.pid in cluster or p.children() for p in processes(home)))


def test_what_was_stored_survives_killing_everything(home, ctx):
    ref = ctx.exec(python("print('survi' + 'vor\\n' * 100000)")).ref
    for victim in processes(home):
        victim.kill()
    with Client() as fresh:
        assert fresh.search("survivor")[0].ref == ref


def test_a_rerun_replaces_a_run_from_before_the_clusters_folder_was_lost(ctx, project):
    build = python("print(open('state').read())")
    (project / "state").write_text("stale\n" * 2000)
    ctx.exec(build)
    cli("down")
    shutil.rmtree(ctx.cluster.folder.path)
    (project / "state").write_text("ok")
    ctx.exec(build)
    assert {hit.earlier for hit in ctx.search("stale")} == {True}


@pytest.mark.parametrize("role", ["broker", "index", "exec", "supervisor"])
def test_a_dead_process_is_replaced(ctx, role):
    ctx.exec(NOTHING)
    (victim := process(ctx, role)).kill()
    until(lambda: not alive(victim.pid) and victim.pid not in pids(ctx, role))
    assert ctx.exec(python("print('x' * 6000)")).ref
    until(lambda: ctx.status().healthy and [p for p in pids(ctx, role) if p != victim.pid])


@pytest.mark.parametrize("ends_first", [False, True])
def test_a_running_command_outlives_the_broker(ctx, project, ends_first):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(ctx.exec, python(GATED))
        command = written_pid("pid")
        broker = process(ctx, "broker")
        if ends_first:
            broker.suspend()
            (project / "go").touch()
            until(lambda: not alive(command))
        broker.kill()
        until(lambda: set(pids(ctx, "broker")) - {broker.pid})
        (project / "go").touch()
        assert call.result().text.startswith("finished")
    assert (project / "runs").read_text() == "x"


def test_commands_queued_in_a_dead_broker_run_once(project):
    with Client(max_exec_workers=1) as ctx, ThreadPoolExecutor() as pool:
        calls = [pool.submit(ctx.exec, python(GATED)) for _ in range(3)]
        written_pid("pid")
        until(lambda: ctx.status().queues["exec"].depth == 2)
        process(ctx, "broker").kill()
        (project / "go").touch()
        assert [call.result().exit_code for call in calls] == [0, 0, 0]
    assert (project / "runs").read_text() == "xxx"


@pytest.mark.parametrize("role", ["index", "exec", "supervisor"])
def test_a_hung_process_is_shown_and_replaced(ctx, role):
    ctx.exec(NOTHING)
    (victim := process(ctx, role)).suspend()

    def is_shown():
        status = ctx.status(deadline=3)  # often enough to look before it is replaced
        return not status.healthy and (victim.pid, "hung") in [
            (each.pid, each.state) for each in status.processes if each.role == role
        ]

    until(is_shown)
    if role == "supervisor":  # its client looks after it, during calls
        while alive(victim.pid):
            with suppress(ctxkeep.Unavailable):  # a command that runs at that moment ends with it
                ctx.exec(NOTHING)
        until(lambda: not pids(ctx, "exec") or pids(ctx, role, "running"))
    else:
        until(lambda: not alive(victim.pid) and set(pids(ctx, role)) - {victim.pid})
    assert ctx.exec(python("print('x' * 6000)")).ref


def test_a_result_does_not_wait_for_a_stopped_store_but_does_for_a_slow_one(
    ctx, project, monkeypatch
):
    slow = "import sys, time; 'ctxkeep.workers.index' in sys.orig_argv and time.sleep(5)"
    never_hung = "import ctxkeep.common.processes.child as child; child.HUNG = 600"
    (project / "sitecustomize.py").write_text(f"{slow}\n{never_hung}")
    monkeypatch.setenv("PYTHONPATH", str(project), prepend=os.pathsep)
    assert ctx.exec(python("print('x' * 6000)")).ref
    (index := process(ctx, "index")).suspend()
    run = ctx.exec(python("print('y' * 6000)"))
    index.resume()
    assert "not stored" in run.text


@pytest.mark.parametrize("slow", ["ctxkeep.broker", "ctxkeep.workers.index"])
def test_a_conversation_waits_for_a_cluster_that_is_slow_to_start(ctx, project, monkeypatch, slow):
    (project / "sitecustomize.py").write_text(
        f"import sys, time; {slow!r} in sys.orig_argv and time.sleep(6)"
    )
    monkeypatch.setenv("PYTHONPATH", str(project), prepend=os.pathsep)
    sent = ctx.conversation("c").prepare([user("go"), *step("a", build_log("x"))], deadline=120)
    assert "stored as ref" in sent[-1]["content"]


def test_doctor_does_not_take_a_slow_store_for_a_broken_one(project, monkeypatch):
    (project / "sitecustomize.py").write_text("""if 1:
        import sys, time
        if "ctxkeep.workers.index" in sys.orig_argv:
            from ctxkeep.workers.index.service import IndexService
            inspect = IndexService._inspect
            IndexService._inspect = lambda *given: time.sleep(4) or inspect(*given)
    """)
    monkeypatch.setenv("PYTHONPATH", str(project), prepend=os.pathsep)
    assert [check for check in cli_json("doctor")["checks"] if check["state"] == "failed"] == []


def test_a_hung_broker_is_replaced(ctx, monkeypatch):
    monkeypatch.setattr("ctxkeep.cluster.watchdog.HUNG_BROKER", 1)
    ref = ctx.index("kept").ref
    (broker := process(ctx, "broker")).suspend()
    assert ctx.status().problems[0].startswith("the broker does not answer")
    assert ctx.search("kept")[0].ref == ref
    assert not alive(broker.pid)


def test_a_busy_worker_is_not_taken_for_hung(ctx):
    assert ctx.exec(python("import time; time.sleep(8)")).exit_code == 0


def test_requests_abandoned_during_a_pause_never_start(ctx, project):
    ctx.exec(NOTHING)
    touch = python("open('ran', 'w')")
    (broker := process(ctx, "broker")).suspend()
    try:
        with pytest.raises(ctxkeep.DeadlineExceeded):
            ctx.exec(touch, deadline=0.3)
        threading.Timer(0.2, (cancel := threading.Event()).set).start()
        with pytest.raises(ctxkeep.Cancelled):
            ctx.exec(touch, cancel=cancel)
    finally:
        broker.resume()
    until(lambda: ctx.status().latency["exec"].count == 3)
    assert not (project / "ran").exists()


def test_a_queued_command_is_reported_as_not_started(project):
    with Client(max_exec_workers=1) as ctx, ThreadPoolExecutor() as pool:
        first = pool.submit(ctx.exec, python(GATED))
        written_pid("pid")
        with pytest.raises(ctxkeep.DeadlineExceeded) as raised:
            ctx.exec(NOTHING, deadline=2)
        (project / "go").touch()
        assert (raised.value.outcome, first.result().exit_code) == ("not started", 0)


def test_a_worker_that_cannot_start_is_a_crash_loop_with_its_reason(project, monkeypatch):
    (project / "apsw.py").write_text("raise ImportError('no SQLite today')")
    monkeypatch.setenv("PYTHONPATH", f"{project}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")
    with Client() as ctx:
        with pytest.raises(ctxkeep.Error, match="no SQLite today"):
            ctx.search("anything")
        assert "not stored" in ctx.exec(python("print('x' * 6000)")).text
        status = ctx.status()
    assert [p.state for p in status.processes if p.role == "index"] == ["crash-loop"]
    assert "no SQLite today" in status.problems[0]


def test_down_lets_a_running_command_finish(ctx, project):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(ctx.exec, python(GATED))
        written_pid("pid")
        broker = process(ctx, "broker")
        down = pool.submit(cli, "down")
        until(lambda: pids(ctx, "broker", "draining"))
        (project / "go").touch()
        assert call.result().ref
        assert down.result().stdout == "Stopped.\n"
    assert not alive(broker.pid)
    assert ctx.exec(NOTHING).exit_code == 0


def test_scale_overrides_every_clients_ceiling(project):
    with Client(max_exec_workers=1) as ctx, ThreadPoolExecutor() as pool:
        assert cli("scale", 3).returncode == 0
        calls = [pool.submit(ctx.exec, python(GATED)) for _ in range(4)]
        until(
            lambda: len(pids(ctx, "exec", "busy")) == 3 and ctx.status().queues["exec"].depth == 1
        )
        cli("scale", 1)
        (project / "go").touch()
        assert [call.result().exit_code for call in calls] == [0] * 4
        until(lambda: len(pids(ctx, "exec")) == 1)


@posix
def test_the_broker_exits_when_idle_or_when_its_folder_goes(home, ctx):
    ctx.index("text")
    shutil.rmtree(home)
    until(lambda: not processes(home))
    code = "from ctxkeep.broker import __main__ as m; import sys; m.IDLE_EXIT = 0.5"
    ctx.cluster.folder.create()
    arguments = [str(ctx.cluster.folder.path), ctx.settings.db_path]
    assert subprocess.run([*python(f"{code}; m.run(*sys.argv[1:])"), *arguments]).returncode == 0


def test_an_older_cluster_is_replaced_once_it_is_idle(ctx, project):
    as_older = "import ctxkeep.common.wire.envelope as p; p.PROTOCOL = 0"
    (project / "sitecustomize.py").write_text(as_older)
    path = os.pathsep.join([str(project), os.environ.get("PYTHONPATH", "")])
    with ThreadPoolExecutor() as pool:
        call = pool.submit(cli, "exec", "--", *python(GATED), env=os.environ | {"PYTHONPATH": path})
        written_pid("pid")
        old = ctx.cluster.folder.address()
        with pytest.raises(ctxkeep.Unavailable, match="run `ctxkeep down`"):
            ctx.search("finished")
        (project / "go").touch()
        assert call.result().returncode == 0
    assert ctx.search("finished")
    assert (old.protocol, alive(old.pid)) == (0, False)


@posix
def test_a_call_that_its_worker_gives_up_is_not_reported_as_cancelled(ctx):
    job, supervisor = ctx.start("sleep 600"), process(ctx, "supervisor")

    def kill_supervisor(line):  # progress shows that the worker has the request
        with suppress(psutil.NoSuchProcess):
            supervisor.kill()

    with suppress(ctxkeep.NotFound, ctxkeep.Unavailable):  # the job may have gone with its worker
        assert job.wait(timeout=60, progress=kill_supervisor).ending == "stopped"
    until(lambda: not alive(supervisor.pid))
