"""What the cluster's processes take over from whoever starts them, and what they must not."""

import os
import subprocess
import sys

import psutil
import pytest
from harness import alive, cli, linux, pids, until

pytestmark = [linux, pytest.mark.usefixtures("project")]


def test_ps_names_each_process_by_its_module(home, ctx):
    ctx.exec("true")
    ctx.index("text")
    for role, module in ("index", "workers.index"), ("exec", "workers.exec"), ("broker", "broker"):
        (pid,) = pids(ctx, role)
        assert f" -m ctxkeep.{module} {home}" in " ".join(psutil.Process(pid).cmdline())


def test_the_workers_of_the_command_line_hold_none_of_its_files(project):
    with open(project / "held", "w") as held:
        show = "ls -l /proc/$PPID/fd /proc/$(ps -o ppid= $PPID | tr -d ' ')/fd /proc/$PPID/cwd"
        done = cli("exec", show, pass_fds=[held.fileno()])
    assert (done.returncode, done.stdout.count("0 -> pipe:")) == (0, 2)
    assert str(project) not in done.stdout


def test_the_workers_of_the_command_line_show_none_of_its_secrets(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "a-made-up-value")
    done = cli("exec", "grep -c SOME_API_KEY /proc/$PPID/environ; env | grep -c ^SOME_API_KEY")
    assert done.stdout.split()[:2] == ["0", "1"]


def test_the_workers_of_the_command_line_import_nothing_from_its_folder(project):
    (project / "hyperscan.py").write_text("raise SystemExit('planted')")
    done = cli("exec", "seq 9999")
    assert (done.returncode, "stored as ref" in done.stdout) == (0, True)


def test_the_command_line_works_with_its_standard_streams_closed(project):
    subprocess.run(["bash", "-c", f"'{sys.executable}' -m ctxkeep exec 'touch ran' <&- >&- 2>&-"])
    assert (project / "ran").exists()


def test_a_program_that_imports_ctxkeep_is_never_forked():
    code = (
        "import os, ctxkeep; os.register_at_fork(before=lambda: print('forked'))\n"
        "print(ctxkeep.Client().exec('true').exit_code)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"


def test_a_killed_command_line_takes_its_command_along(project):
    argv = [sys.executable, "-m", "ctxkeep", "exec", "touch began; sleep 600"]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL) as run:
        until(lambda: os.path.exists(project / "began"))
        below = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    until(lambda: not any(alive(process.pid) for process in below))
