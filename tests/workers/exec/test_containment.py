"""Which processes end, and when."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from harness import alive, linux, pids, posix, python, until, written_pid

import ctxkeep
from ctxkeep import Client

SLEEP = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(300)"
SPAWN = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {SLEEP!r}])"


@linux
@pytest.mark.parametrize(
    "escape",
    [
        "sleep 300 &",
        "setsid sleep 300 &",
        "(sleep 300 & {})",
        "(setsid sleep 300 & {})",
        "set -m; (sleep 300 & {})",
    ],
)
def test_a_timeout_ends_every_kind_of_descendant(ctx, escape):
    note = "echo $! >pid"
    start = escape.format(note) if "{}" in escape else f"{escape} {note}"
    run = ctx.exec(f"{start}; echo so far; sleep 300", timeout=1)
    assert re.fullmatch(
        r"so far\n\[.*timeoutMs.*background.*\]\n\[timed out after 1 s and was killed\]", run.text
    )
    assert not psutil.pid_exists(written_pid("pid"))


def test_a_timeout_ends_an_orphan(ctx):
    parent = f"import subprocess, time; subprocess.run({python(SPAWN)!r}); time.sleep(300)"
    assert ctx.exec(python(parent), timeout=4).ending == "timed out"
    orphan = written_pid("pid")
    until(lambda: not alive(orphan))


def test_a_background_process_is_named_spared_and_ends_with_the_client(project):
    with Client(max_exec_workers=1) as ctx:
        run = ctx.exec(python(f"{SPAWN}; print('up')"))
        server = written_pid("pid")
        assert run.exit_code == 0
        assert run.text.startswith("up\n[still running in the background")
        assert f"(pid {server})" in run.text
        assert ctx.exec(python("import time; time.sleep(300)"), timeout=0.5).ending == "timed out"
        assert alive(server)
    until(lambda: not alive(server))


@linux
def test_a_background_process_can_go_on_writing(home, ctx, project):
    run = ctx.exec("(until [ -e go ]; do sleep 0.01; done; seq 200000 && echo $$ >done) & echo up")
    assert pids(ctx, "exec", "keeping")
    (project / "go").touch()
    written_pid("done")
    assert ctx.job(run.job).wait().ending == "ended"
    assert ctx.read(run.job, lines=(200_000, 200_000)).text == "200000\n"
    until(lambda: not pids(ctx, "exec", "keeping"))


@posix
@pytest.mark.parametrize("how", ["timeout", "cap", "cancel", "stop"])
def test_a_command_may_clean_up_before_it_is_killed(project, how):
    work = "yes" if how == "cap" else "echo working; sleep 300"
    command = f"trap 'rm lock; echo cleaned; exit' TERM; touch lock; {work} & wait"
    with Client(max_output_bytes=1000) as ctx:
        if how == "stop":
            (job := ctx.start(command)).wait(until="working")
            assert job.stop().text == "cleaned\n[stopped]"
        elif how == "cancel":
            cancel = threading.Event()
            with pytest.raises(ctxkeep.Cancelled) as raised:
                ctx.exec(command, cancel=cancel, progress=lambda line: line and cancel.set())
            assert raised.value.output.startswith("working\ncleaned\n")
            assert ctx.search("cleaned")[0].ref in str(raised.value)
        else:
            assert ctx.exec(command, timeout=1).is_error
    assert not (project / "lock").exists()


@posix
def test_a_command_that_ignores_the_request_is_killed_by_the_deadline(ctx):
    ctx.exec("true")
    assert ctx.exec("trap '' TERM; echo $$ >pid; sleep 300", deadline=3).ending == "timed out"
    assert not alive(written_pid("pid"))


@linux
def test_a_dead_orphan_does_not_linger_as_a_zombie(ctx):
    command = "(sleep 0.1 & echo $! >pid); while kill -0 $(cat pid) 2>&-; do sleep 0.02; done"
    assert ctx.exec(command, timeout=30).ending == "exited"


def test_a_cancel_ends_the_command_and_stores_its_output(ctx):
    cancel = threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(
            ctx.exec, python(f"print('so far ' * 1000, flush=True); {SLEEP}"), cancel=cancel
        )
        command = written_pid("pid")
        cancel.set()
        with pytest.raises(ctxkeep.Cancelled):
            call.result()
    until(lambda: not alive(command))
    assert until(lambda: ctx.search("so far"))


def test_closing_the_client_ends_a_running_command(ctx):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(ctx.exec, python(SLEEP))
        command = written_pid("pid")
        ctx.close()
        assert isinstance(call.exception(), ctxkeep.Error)
    until(lambda: not alive(command))


def test_a_killed_caller_takes_its_command_and_workers_along(home, ctx):
    command = python(f"print('last words ' * 1000, flush=True); {SLEEP}")
    caller = subprocess.Popen(
        [sys.executable, "-c", f"import ctxkeep; ctxkeep.Client().exec({command!r})"]
    )
    doomed = [written_pid("pid"), *until(lambda: pids(ctx, "exec")), *pids(ctx, "supervisor")]
    caller.kill()
    caller.wait()
    until(lambda: not any(map(alive, doomed)))
    assert ctx.search("last words")


@pytest.mark.parametrize("role", ["exec", "supervisor"])
def test_a_killed_worker_or_supervisor_leaves_no_command(home, ctx, role):
    parent = f"import subprocess, time; subprocess.run({python(SPAWN)!r}); time.sleep(300)"
    with ThreadPoolExecutor() as pool:
        call = pool.submit(ctx.exec, python(parent))
        orphan = written_pid("pid")
        psutil.Process(until(lambda: pids(ctx, role))[0]).kill()
        assert call.exception().outcome != "not started"
    until(lambda: not alive(orphan))
    assert ctx.exec(python("pass")).exit_code == 0


@linux
def test_a_host_that_ignores_sigchld_still_gets_exit_codes(project):
    code = "import ctxkeep, signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)"
    code += "; print(ctxkeep.Client().exec('exit 3', timeout=20).exit_code)"
    assert subprocess.check_output(python(code), text=True) == "3\n"


@linux
def test_the_callers_process_is_left_as_it_was(project):
    code = """if 1:
        import ctxkeep, ctypes, signal
        handlers = lambda: [signal.getsignal(s) for s in signal.valid_signals()]
        before, reaper = handlers(), ctypes.c_int()
        with ctxkeep.Client() as ctx:
            ctx.exec('true')
            ctypes.CDLL(None).prctl(37, ctypes.byref(reaper))
            print(handlers() == before, reaper.value)
    """
    assert subprocess.check_output(python(code), text=True) == "True 0\n"
