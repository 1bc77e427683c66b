"""Commands that go on after their reply."""

import re
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from harness import (
    WINDOWS,
    alive,
    cli,
    everything_written,
    linux,
    pages,
    pids,
    python,
    until,
    written_pid,
)

import ctxkeep
from ctxkeep import Client, tools
from ctxkeep.common.wire.exec import MAX_JOBS

# Prints each line that is added to the file `say`, and exits at the line "exit N".
ECHO = python("""if 1:
    import os, sys, time
    sys.stdout.reconfigure(newline='\\n')
    open('pid', 'w').write(str(os.getpid()))
    with open('say', 'a+') as lines:
        lines.seek(0)
        while not (line := lines.readline()).startswith('exit'):
            print(line, end='', flush=True) if line else time.sleep(0.01)
    sys.exit(int(line.split()[1]))
""")
SLEEP = python("import time; time.sleep(300)")


def say(text):
    with open("say", "a") as lines:
        lines.write(text)


def body(result):
    return result.text.rpartition("\n")[0]


def test_each_look_has_the_output_since_the_last(ctx):
    job = ctx.start(ECHO)
    say("one\nready on 8080\n")
    first = job.wait(until=r"READY|ready on \d+")
    assert (body(first), first.ending, first.is_error) == ("one\nready on 8080", "running", False)
    assert body(job.wait(timeout=0)) == "[no new output]"
    assert "no new line matches" in job.wait(until="ready", timeout=0.1).text
    say("two\nexit 3\n")
    last = job.wait()
    assert (last.text, last.exit_code, last.is_error) == ("two\n[exit code: 3]", 3, True)
    assert job.stop().text == job.wait().text == "[exit code: 3]"
    assert ctx.read(job.ref).text == "one\nready on 8080\ntwo\n"


def test_a_line_with_no_end_is_seen_and_awaited(ctx):
    job = ctx.start(ECHO)
    say("Listening on 80")
    assert body(job.wait(until="listening on 80")) == "Listening on 80"
    assert body(job.wait(timeout=0)) == "[no new output]"


def test_output_is_found_masked_while_it_grows(home, ctx):
    job = ctx.start(ECHO)
    say("starting\nDB_PASSWORD=Zq7madeUp91\nGET /quokka 200\n")
    assert until(lambda: ctx.search("quokka"))[0].ref == job.ref
    assert ctx.read(job.ref, lines=(2, 2)).text == "DB_PASSWORD=[MASKED]\n"
    assert b"Zq7madeUp91" not in everything_written(home)
    assert [(each.ref, each.pid) for each in ctx.status().jobs] == [(job.ref, written_pid("pid"))]
    assert job.ref in cli("status").stdout


def test_long_new_output_is_digested_with_the_refs_line_numbers(ctx):
    job = ctx.start(ECHO)
    say("early\n" * 100 + "seen\n")
    job.wait(until="seen")
    say("".join(f"compiling unit {n}\n" for n in range(102, 9000)) + "exit 0\n")
    result = job.wait()
    assert (result.truncated, "early" in result.text, len(result.text) <= 4500) == (
        True,
        False,
        True,
    )
    assert f"lines 102-8999 of ref {job.ref}" in result.text
    gap = re.search(
        r"unit (\d+)\n\.\.\. \[.*lines (\d+)-(\d+).*\ncompiling unit (\d+)", result.text
    )
    assert (int(gap[1]) + 1, int(gap[3]) + 1) == (int(gap[2]), int(gap[4]))
    assert ctx.read(job.ref, lines=(5000, 5000)).text == "compiling unit 5000\n"


@pytest.mark.parametrize("role", ["broker", "index"])
def test_a_job_and_its_output_survive_a_kill(home, ctx, role):
    job = ctx.start(ECHO)
    say("before\n")
    job.wait(until="before")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(job.wait, until="after")
        psutil.Process(pids(ctx, role)[0]).kill()
        say("after\n")
        assert waiting.result().text.startswith("after\n")
    until(lambda: ctx.read(job.ref).text == "before\nafter\n")
    assert job.stop().ending == "stopped"


def test_a_job_runs_on_past_the_cap_and_the_gap_is_marked(project):
    with Client(max_output_bytes=1000) as ctx:
        job = ctx.start(ECHO)
        say("".join(f"row {n}\n" for n in range(20_000)) + "exit 0\n")
        assert job.wait().exit_code == 0
        text = "".join(page.text for page in pages(ctx, job.ref))
    (gap,) = re.findall(r"\.\.\. \[(\d+) lines not kept", text)
    assert (text[:6], text[-10:], text.count("row ") + int(gap)) == (
        "row 0\n",
        "row 19999\n",
        20_000,
    )


def test_stop_and_a_time_limit_end_the_tree(ctx):
    job = ctx.start(ECHO)
    pid = written_pid("pid")
    stopped = job.stop()
    assert (stopped.ending, stopped.is_error, alive(pid)) == ("stopped", False, False)
    assert ctx.start(SLEEP, timeout=0.2).wait().ending == "timed out"


def test_a_job_is_its_clients_alone_and_ends_with_it(ctx):
    with Client() as owner:
        job = owner.start(ECHO)
        say("last words\n")
        job.wait(until="last")
        with pytest.raises(ctxkeep.NotFound, match="no job of this client"):
            ctx.job(job.ref)
    until(lambda: not alive(written_pid("pid")))
    assert ctx.read(job.ref).text == "last words\n"


def test_a_job_whose_worker_is_killed_is_over(home, ctx):
    job = ctx.start(ECHO)
    pid = written_pid("pid")
    psutil.Process(pids(ctx, "exec")[0]).kill()
    until(lambda: not alive(pid) and not ctx.status().jobs)
    with pytest.raises(ctxkeep.NotFound, match="ctx_read"):
        job.wait()


def test_a_cancelled_wait_loses_no_output(ctx):
    job, cancel = ctx.start(ECHO), threading.Event()
    say("kept\n")
    until(lambda: ctx.read(job.ref).text)
    with pytest.raises(ctxkeep.Cancelled):
        job.wait(cancel=cancel, progress=lambda line: cancel.set())
    assert body(job.wait(timeout=0)) == "kept"


def test_a_job_that_cannot_start_says_why(ctx):
    with pytest.raises(ctxkeep.BadInput, match="no-such-program"):
        ctx.start(["no-such-program"])


@linux
def test_jobs_have_a_limit_and_share_a_worker(home, project):
    with Client(max_exec_workers=2) as ctx:
        jobs = [ctx.start("sleep 300") for _ in range(MAX_JOBS - 6)]
        jobs += [ctx.job(ctx.exec("sleep 300 &").job) for _ in range(6)]
        assert len(ctx.status().jobs) == MAX_JOBS
        assert sum(p.memory for p in ctx.status().processes if p.role == "exec") < 100e6
        with pytest.raises(ctxkeep.Busy, match=f"{MAX_JOBS} jobs"):
            ctx.start("sleep 300")
        assert "stopped what it left running" in ctx.exec("sleep 300 &").text
        jobs[0].stop()
        assert ctx.start("true").wait().exit_code == 0


@linux
def test_each_daemon_stays_with_its_own_command(project):
    def daemon(name):
        return f"(setsid sh -c 'sleep 300 & echo $! >{name}' &)"

    with Client(max_exec_workers=1) as ctx:
        late = "until [ -e go ]; do sleep 0.01; done"
        jobs = {name: ctx.start(f"{late}; {daemon(name)}") for name in "ab"}
        wait = "until [ -s a -a -s b -a -s c ]; do sleep 0.01; done"
        assert (
            ctx.exec(f"touch go; {daemon('c')}; {wait}; sleep 300", timeout=2).ending == "timed out"
        )
        assert [alive(written_pid(name)) for name in "abc"] == [True, True, False]
        assert ctx.exec("true").job is None
        assert jobs["b"].stop().ending == "stopped"
        assert [alive(written_pid(name)) for name in "ab"] == [True, False]


def test_a_server_is_started_called_and_stopped_through_the_tools(ctx):
    def call(name, **arguments):
        return tools.call(tools.Context(ctx), name, arguments).text

    serve = f'"{sys.executable}" -u -m http.server 0 --bind 127.0.0.1'
    started = call(
        "ctx_exec", command=serve, language="cmd" if WINDOWS else "bash", background=True
    )
    ref = re.search(r"ref (\w+)", started)[1]
    port = re.search(r"port (\d+)", call("ctx_job", ref=ref, until="Serving HTTP"))[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"http://127.0.0.1:{port}/?quokka").close()
    assert "GET /?quokka" in call("ctx_job", ref=ref, until="quokka", waitMs=20_000)
    assert ref in call("ctx_search", query="GET /?quokka")
    assert call("ctx_job", ref=ref, stop=True).endswith("[stopped]")


@linux
@pytest.mark.parametrize("timeout", [None, 1])
def test_a_command_that_fails_and_leaves_a_daemon_reports_both(ctx, timeout):
    job = ctx.start("sleep 300 & echo $! >pid; echo no config; exit 1", timeout=timeout)
    first = job.wait(until="ready", timeout=300)
    assert (first.exit_code, first.ending, first.is_error, first.job) == (
        1,
        "exited",
        True,
        job.ref,
    )
    assert re.search(r"no config\n(?s:.*)\(pid \d+\)]\n\[exit code: 1]$", first.text)
    last = job.wait() if timeout else job.stop()
    assert (last.exit_code, last.job, alive(written_pid("pid"))) == (1, None, False)
    assert last.text.endswith("has been stopped]\n[exit code: 1]")


@linux
def test_a_command_that_starts_a_daemon_and_succeeds_runs_on_as_that(ctx):
    job = ctx.start("(until [ -e go ]; do sleep 0.01; done; echo ready) &")
    assert until(lambda: job.wait(timeout=0).exit_code == 0)
    assert job.wait(timeout=0).ending == "running"
    Path("go").touch()
    assert job.wait().text == "ready\n[exit code: 0]"


@pytest.mark.parametrize("ending", ["", "exit 3\n"])
def test_a_look_whose_reply_is_lost_is_made_up_for(ctx, monkeypatch, ending):
    job, call = ctx.start(ECHO), ctx.cluster.call

    def cancelled_too_late(*arguments):
        call(*arguments)
        raise ctxkeep.Cancelled("cancelled while the reply was made")

    say(f"kept\n{ending}")
    with monkeypatch.context() as patch:
        patch.setattr(ctx.cluster, "call", cancelled_too_late)
        with pytest.raises(ctxkeep.Cancelled):
            job.wait(until=None if ending else "kept")
    result = job.wait(until="kept")
    assert (body(result), result.exit_code) == ("kept", 3 if ending else None)


@pytest.mark.parametrize(
    "line", ["-----BEGIN RSA PRIVATE KEY-----", "no -----BEGIN PRIVATE KEY----- in it"]
)
def test_the_header_of_a_key_holds_no_lines_back(ctx, line):
    job = ctx.start(ECHO)
    say(f"{line}\n1\nup\n")
    until(lambda: ctx.read(job.ref).text.endswith("\n1\nup\n"))
    assert "no new line" not in job.wait(until="^up").text


def test_erasing_reaches_a_running_job(ctx):
    job = ctx.start(ECHO)
    say("quokka\nand more quokka")
    until(lambda: ctx.read(job.ref).text)
    ctx.forget(job.ref)
    result = job.wait(timeout=0)
    assert ("quokka" in result.text, "was erased" in result.text) == (False, True)
    say("\nlater\nexit 2\n")
    assert re.search(r"\nlater\n.*erased]\n\[exit code: 2]", job.wait().text)


def test_prune_leaves_the_log_of_a_running_job(home, ctx):
    job = ctx.start(ECHO)
    say("early\n")
    job.wait(until="early")
    assert (ctx.prune(older_than=0).sources, ctx.prune(max_size=0).sources) == (0, 0)
    assert ctx.read(job.ref).text == "early\n"
    job.stop()
    assert ctx.prune(older_than=0).sources == 1


@linux
def test_a_first_write_in_latin_1_does_not_spoil_later_ones(ctx):
    job = ctx.start(r"printf 'caf\351\n'; until [ -e go ]; do sleep 0.01; done; echo 完成")
    assert "output_encoding" in job.wait(until=r"caf\\xe9").text
    Path("go").touch()
    assert job.wait().text == "完成\n[exit code: 0]"


def test_only_output_that_was_looked_at_counts_as_kept_out(ctx):
    job = ctx.start(python("for n in range(9000): print('Compiling crate', n)"))
    until(lambda: ctx.search("crate 8999"))
    assert sum(saving.kept_out for saving in ctx.savings()) == 0
    reply = job.wait()
    assert sum(saving.kept_out for saving in ctx.savings()) == 30_000 - len(reply.text)
