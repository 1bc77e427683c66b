"""`ctxkeep exec` in a shell's place."""

import os
import re
import signal
import subprocess
import sys

import pytest
from harness import alive, cli, cli_json, linux, posix, python, written_pid

pytestmark = pytest.mark.usefixtures("project")
CTXKEEP = [sys.executable, "-m", "ctxkeep"]
COPY = python("import sys; print(sys.stdin.read())")


def test_a_pipe_or_file_is_the_commands_input(project):
    assert cli("exec", "--", *COPY, input="important").stdout.startswith("important\n")
    (project / "data").write_text("skip this")
    with open("data", "rb", buffering=0) as data:
        data.seek(5)
        subprocess.run([*CTXKEEP, "exec", "--", *python("pass")], stdin=data, check=True)
        assert data.tell() == 5
        assert subprocess.check_output([*CTXKEEP, "exec", "--", *COPY], stdin=data)[:4] == b"this"


@linux
def test_what_is_left_running_is_said_to_be_stopped():
    done = cli("exec", "setsid nohup sleep 300 & echo $! >pid")
    assert ("stopped" in done.stdout, "still running" in done.stdout) == (True, False)
    assert not alive(written_pid("pid"))


@posix
def test_ctrl_c_prints_the_output_so_far():
    argv = [*CTXKEEP, "exec", "echo so far; echo $$ >pid; sleep 300"]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        written_pid("pid")
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"so far\n[cancelled and killed]\n", 130)


@posix
def test_a_terminal_shows_the_time_and_the_latest_line(project):
    terminal, stderr = os.openpty()
    argv = [
        *CTXKEEP,
        "exec",
        "printf 'one\\n\\033[31mtwo\\n'; until [ -e go ]; do sleep 0.01; done",
    ]
    with subprocess.Popen(argv, stdin=stderr, stdout=subprocess.PIPE, stderr=stderr) as process:
        shown = b""
        while not re.search(rb"0:\d\d two", shown):
            shown += os.read(terminal, 100)
        (project / "go").touch()
        assert process.stdout.read() == b"one\ntwo\n[exit code: 0]\n"
    os.close(terminal), os.close(stderr)


@linux
@pytest.mark.parametrize("locale", [{"LANG": "C"}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.UTF-8"}])
def test_the_locale_is_the_callers_own(locale):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("LC_", "LANG"))} | locale
    printed = cli("exec", 'echo "<$LC_CTYPE>"', env=env).stdout
    assert printed.startswith(f"<{locale.get('LC_CTYPE', '')}>")


@posix
def test_options_are_told_from_a_commands_words(project):
    (project / ".hidden").touch()
    assert ".hidden" in cli("exec", "ls", "-la").stdout
    assert cli("exec", "--timeout", "9", "echo", "-n", "-h", "--json").stdout.startswith(
        "-h --json\n"
    )
    assert cli_json("exec", "echo hi")["exit_code"] == 0
    for arguments in [], ["exec"], ["search"], ["dsh", "install"]:
        assert "Usage" in cli(*arguments, "-h").stdout
    assert "no option --typo" in cli("search", "foo", "--typo", "x").stderr
    for query in ["--force"], ["--", "push", "--force"], ["--limit", "2", "--force"]:
        assert cli("search", *query).returncode == 0


@linux
@pytest.mark.parametrize(("arguments", "status"), [(["exec", "true"], 125), (["list"], 1)])
def test_a_full_output_device_is_one_line(arguments, status):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*CTXKEEP, *arguments], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr.count("\n"), "No space" in done.stderr) == (
        status,
        1,
        True,
    )


@posix
@pytest.mark.parametrize(
    "words",
    [["--timeout", "30", "tests/"], ["--json"], ["--", "-i", "victim"], ["--help"], ["-h", "--"]],
)
@pytest.mark.parametrize("name", ["./prog", "./my prog"])
def test_all_words_after_the_program_are_the_programs(project, name, words):
    (project / name).write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (project / name).chmod(0o700)
    for ours in [], ["--timeout=9", "--whole"], ["--"]:
        assert cli("exec", *ours, name, *words).stdout.splitlines() == [*words, "[exit code: 0]"]


def test_a_query_may_look_like_short_options(ctx):
    ctx.index("gcc -Wshadow warns of this")
    assert "warns of this" in cli("search", "-Wshadow").stdout
