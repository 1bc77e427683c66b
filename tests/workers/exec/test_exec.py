"""What a command's reply says, and what is kept of its output."""

import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import linux, pids, posix, python, until

import ctxkeep
from ctxkeep import Client


def write(text):
    return python(f"import sys; sys.stdout.buffer.write(({text}).encode())")


def whole(ctx, ref):
    pages, offset = [], 0
    while offset is not None:
        page = ctx.read(ref, offset=offset)
        pages.append(page.text)
        offset = page.next_offset
    return "".join(pages)


@posix
def test_both_streams_come_in_order_with_the_exit_code(ctx):
    run = ctx.exec("echo step1; echo FATAL >&2; echo step2; exit 1")
    assert run.text == "step1\nFATAL\nstep2\n[exit code: 1]"
    assert (run.exit_code, run.is_error, run.truncated, run.ref) == (1, True, False, None)


def test_an_argv_runs_as_it_is(ctx):
    run = ctx.exec([*python("import sys; print(sys.argv[1:])"), "a b", "$HOME", '"; *'])
    assert run.text == """['a b', '$HOME', '"; *']\n[exit code: 0]"""
    assert not run.is_error


@posix
def test_a_signal_is_named(ctx):
    run = ctx.exec("echo before; kill -SEGV $$")
    assert run.text == "before\n[killed by signal SIGSEGV]"
    assert (run.is_error, run.exit_code) == (True, -11)


@pytest.mark.parametrize("size", [4999, 5000])
def test_short_output_comes_back_whole(ctx, size):
    run = ctx.exec(write(f"'\\x1b[31m' * 500 + '字' * {size}"))
    assert run.text == "字" * size + "\n[exit code: 0]"
    assert not run.truncated


@pytest.fixture
def head_tail(project):
    with Client(truncation="head-tail") as ctx:
        yield ctx


@pytest.mark.parametrize("size", [5001, 12_000])
def test_long_output_is_cut_to_head_and_tail_and_stored_whole(head_tail, size):
    ctx = head_tail
    text = "h" * 1999 + "😀" + "m" * (size - 4000) + "🚀" + "t" * 1999
    run = ctx.exec(
        write(f"'h' * 1999 + '\\U0001f600' + 'm' * {size - 4000} + '\\U0001f680' + 't' * 1999")
    )
    head, marker, tail, notice, status = run.text.split("\n")
    assert (head, tail, status) == (text[:2000], text[-2000:], "[exit code: 0]")
    assert marker == f"... [{size - 4000} characters of output omitted] ..."
    assert all(word in notice for word in (run.ref, "ctx_search", "ctx_read"))
    assert whole(ctx, run.ref) == text


def test_the_chinese_marker(project):
    with Client(language="zh", truncation="head-tail") as ctx:
        assert "\n... [省略 8000 个字符的输出] ...\n" in ctx.exec(write("'x' * 12000")).text


def test_progress_and_colours_are_dropped(ctx):
    progress = "''.join(f'\\r{n}%' for n in range(3000)) + '\\n'"
    assert ctx.exec(write(progress)).text == "2999%\n[exit code: 0]"
    run = ctx.exec(write(progress + " + 'pad\\n' * 2000 + 'ker\\x1b[31mfuffle\\x1b[0m\\n'"))
    assert [hit.ref for hit in ctx.search("kerfuffle\n")] == [run.ref]


def test_odd_bytes_are_no_error(ctx):
    code = """if 1:
        import os, time
        os.write(1, b'bad \\xff\\xfe nul\\0' + b'after' + b'wards ' + b'.' * 6000 + b'\\xe4\\xb8')
        time.sleep(0.05)
        os.write(1, b'\\xad')
    """
    with Client(output_encoding="utf-8") as without_code_page:  # which Windows would have
        run = without_code_page.exec(python(code))
    assert not run.is_error
    assert whole(ctx, run.ref) == r"bad \xff\xfe nul␀afterwards " + "." * 6000 + "中"
    assert "nul␀afterwards" in ctx.search("afterwards")[0].text


@posix
def test_endless_output_is_killed_at_the_cap_and_stored(ctx):
    run = ctx.exec("yes")
    assert (run.is_error, run.ending) == (True, "capped")
    assert "67108864 bytes" in run.text
    assert "background" in run.text
    assert len(run.text) <= 4500
    assert ctx.sources()[0].chars == 64 << 20


def test_overwritten_progress_does_not_count_towards_the_cap(project):
    redraws = "''.join(f'\\rmigrating row {n} of 100000' for n in range(100_001))"
    with Client(max_output_bytes=100_000) as ctx:
        assert ctx.exec(write(redraws)).text == "migrating row 100000 of 100000\n[exit code: 0]"


@posix
@pytest.mark.parametrize("lines", [7000, 200_000])
def test_a_long_command_reaches_the_shell_exactly(ctx, project, lines):
    text = "a \\\\ 'line' of \"中文\" $x\n" * lines
    assert ctx.exec(f"cat >saved <<'END'\n{text}END\ncat; exit 4").text == "[exit code: 4]"
    assert (project / "saved").read_text() == text


@posix
def test_the_umask_is_the_callers_at_the_time_of_the_call(ctx):
    ctx.exec("true")
    before = os.umask(0o057)
    try:
        assert ctx.exec("umask").text.startswith("0057")
    finally:
        os.umask(before)


def test_input_is_given_to_the_command(ctx):
    count = python("import sys; print(len(sys.stdin.buffer.read()))")
    assert ctx.exec(count, input=b"x" * 300_000).text.startswith("300000\n")
    assert ctx.exec(python("pass"), input=b"x" * 300_000).exit_code == 0


def test_a_fault_in_a_digest_leaves_the_plain_cut_and_is_logged_and_counted(home, ctx, monkeypatch):
    monkeypatch.setattr("ctxkeep.common.digest.kinds.digest", lambda *_, **__: 1 / 0)
    result = ctx.digest("first\n" + "x\n" * 30_000 + "last\n", failed=True)
    assert (result.text[:6], "last\n" in result.text, bool(result.ref)) == ("first\n", True, True)
    assert [each.kind for each in ctx.follow_ups()] == ["fault"]
    ((reason, count),) = until(lambda: ctx.status().counters.get("digest_faults")).items()
    assert (reason.startswith("ZeroDivisionError in test_exec.py"), count) == (True, 1)
    until(lambda: reason in ctx.cluster.folder.log.read_text())


@posix
def test_instructions_are_whole_past_the_usual_limit(ctx, project):
    rules = "".join(f"## Rule {n}\n\nNever push to main.\n\n" for n in range(900))
    for name, whole in ("AGENTS.md", True), ("notes.md", False):
        (project / name).write_text(rules)
        assert ctx.exec(f"cat {name}").text.startswith(rules) is whole


@linux
def test_256_mib_of_output_fits_in_bounded_memory(home, project):
    with Client(max_output_bytes=256 << 20) as ctx:
        run = ctx.exec("head -c 30000000 /dev/urandom | base64; yes 0123456789 | tr -d '\\n'")
        assert run.ending == "capped"
        assert ctx.sources()[0].chars == 256 << 20
        (worker,) = pids(ctx, "exec")
        with open(f"/proc/{worker}/status") as status:
            assert int(re.search(r"VmHWM:\s+(\d+)", status.read())[1]) < 120_000


def test_output_before_a_timeout_is_all_stored(ctx):
    code = "import time; print(('x' * 99 + '\\n') * 30000, end='', flush=True); time.sleep(300)"
    run = ctx.exec(python(code), timeout=3)
    assert run.text.endswith("[timed out after 3 s and was killed]")
    assert (run.is_error, run.exit_code) == (True, None)
    assert len(run.text) <= 4500
    assert ctx.sources()[0].chars == 3_000_000


@posix
@pytest.mark.parametrize("command", ["read x", "cat", "cat /dev/tty", "seq 500 | less"])
def test_nothing_waits_for_a_person(ctx, command):
    assert ctx.exec(command, timeout=60).ending == "exited"


def test_a_missing_folder_is_named(ctx):
    run = ctx.exec(python("pass"), cwd="no-such-folder")
    assert run.is_error
    assert (
        run.text
        == f"[could not start: the folder {os.path.abspath('no-such-folder')} does not exist]"
    )


def test_a_missing_program_or_shell_is_named(project):
    with Client(bash_path="no-such-bash") as ctx:
        assert "bashPath" in ctx.exec("true").text
        run = ctx.exec(["no-such-program"])
        assert run.is_error
        assert run.text.startswith("[could not start: no-such-program: ")


def test_the_folder_is_the_projects_unless_given(project, tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path)
    where = python("import os; print(os.getcwd())")
    with Client(project) as ctx:
        assert ctx.exec(where).text.startswith(f"{project}\n")
        assert ctx.exec(where, cwd="sub").text.startswith(f"{tmp_path / 'sub'}\n")


@posix
def test_each_command_sees_its_own_callers_environment(ctx, monkeypatch):
    ctx.exec("true")
    monkeypatch.setenv("CC", "first \udcff")
    monkeypatch.setenv("MY_TOKEN", "short")
    assert ctx.exec('printf %q "$CC $MY_TOKEN"').text.startswith("$'first \\377 short'")
    with Client() as other:
        env = {"CC": "second", "PATH": "/nowhere"}
        assert other.exec("echo $CC $PATH $MY_TOKEN", env=env).text.startswith("second /nowhere\n")


def test_a_module_in_the_project_is_never_imported(home, project):
    for name in "zmq", "msgspec", "ctxkeep":
        (project / f"{name}.py").write_text("raise SystemExit('imported')")
    with Client() as ctx:
        assert ctx.exec(python("pass")).exit_code == 0


def test_a_rerun_replaces_the_earlier_run_in_search(ctx, project):
    build = python("print(open('state').read())")
    (project / "state").write_text("noise\n" * 2000 + "undefined reference to frobnicate")
    first = ctx.exec(build)
    other = ctx.exec(write("'other\\n' * 2000 + 'fro' + 'bnicate elsewhere'"))
    assert {hit.ref for hit in ctx.search("frobnicate")} == {first.ref, other.ref}

    (project / "state").write_text("noise\n" * 2000 + "frobnicate is deprecated")
    second = ctx.exec(build)
    assert {hit.ref for hit in ctx.search("frobnicate")} == {second.ref, other.ref}

    (project / "state").write_text("ok")
    ctx.exec(build)
    assert {hit.ref for hit in ctx.search("frobnicate")} == {other.ref}
    assert "undefined reference" in ctx.read(first.ref, grep="frobnicate").text


def test_commands_run_in_parallel_up_to_the_ceiling(project):
    meet = """if 1:
        import os, psutil, time
        open(f'here-{os.getpid()}', 'w').close()
        while len(os.listdir()) < 3: time.sleep(0.01)
        print(psutil.Process().ppid())
    """
    with Client(max_exec_workers=3) as ctx, ThreadPoolExecutor(9) as pool:
        runs = list(pool.map(lambda _: ctx.exec(python(meet)), range(9)))
    assert [run.exit_code for run in runs] == [0] * 9
    assert len({run.text for run in runs}) == 3


def test_the_deadline_ends_a_command_and_keeps_its_output(ctx):
    ctx.exec(python("pass"))
    run = ctx.exec(python("import time; print('so far', flush=True); time.sleep(300)"), deadline=4)
    assert (run.text[:7], run.ending) == ("so far\n", "timed out")


def test_a_cancelled_call_never_starts(ctx, project):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(ctxkeep.Cancelled) as raised:
        ctx.exec(python("open('ran', 'w')"), cancel=cancel)
    assert raised.value.outcome == "not started"
    assert ctx.exec(python("import os; print(os.listdir())")).text.startswith("[]")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"command": " "}, "command is empty"),
        ({"command": []}, "command is empty"),
        ({"command": 7}, "command must be"),
        ({"command": "echo \0"}, "NUL"),
        ({"command": "echo \ud83d"}, "surrogate"),
        ({"command": "x" * (9 << 20)}, "8 MiB"),
        ({"command": "true", "timeout": 0}, "timeout"),
        ({"command": "true", "timeout": float("nan")}, "timeout"),
        ({"command": "true", "deadline": -1}, "deadline"),
        ({"command": "true", "cancel": True}, "cancel"),
        ({"command": "true", "shell": "zsh"}, "shell"),
        ({"command": "true", "env": {"A": 1}}, "env"),
        ({"command": "true", "project": "no-such-folder"}, "no-such-folder"),
    ],
    ids=range(13),
)
def test_bad_arguments_are_named(ctx, arguments, named):
    with pytest.raises(ctxkeep.BadInput, match=named):
        ctx.exec(**arguments)


def test_a_closed_client_refuses(ctx):
    ctx.close()
    with pytest.raises(ctxkeep.Unavailable, match="closed"):
        ctx.search("anything")


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_workers_of_its_own(ctx):
    parent = ctx.exec("echo $PPID").text
    if (pid := os.fork()) == 0:
        try:
            own = ctx.exec("echo $PPID").text != parent
            ctx.close()
            os._exit(0 if own else 1)
        finally:
            os._exit(2)
    assert os.waitpid(pid, 0)[1] == 0
    assert ctx.exec("echo $PPID").text == parent


def test_digest_treats_foreign_output_the_same(ctx):
    text = "ok\n" * 3000 + "error: the widget \ud83d broke\n" + "ok\n" * 3000
    result = ctx.digest(text, tool="bash", failed=True)
    assert "error: the widget � broke" in result.text
    assert (result.is_error, result.truncated) == (True, True)
    assert ctx.search("widget")[0].title == "bash"
    assert ctx.digest("short").text == "short"


def test_digest_with_a_ref_stores_once(ctx):
    ref = os.urandom(6).hex()
    assert ctx.digest("line\n" * 2000, ref=ref) == ctx.digest("line\n" * 2000, ref=ref)
    assert [source.ref for source in ctx.sources()] == [ref]
