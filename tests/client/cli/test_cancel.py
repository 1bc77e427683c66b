"""`status` lists what runs, and `cancel` stops it."""

import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from harness import alive, cli, cli_json, pids, posix, python, until, written_pid
from rich.console import Console

from ctxkeep.cli.status_view import fitted, view

pytestmark = pytest.mark.usefixtures("home")
WAITS = python(
    "import os, time; print('so far', flush=True)\n"
    "with open('pid', 'w') as file: file.write(str(os.getpid()))\n"
    "time.sleep(600)  # private argument"
)


def test_a_stuck_command_is_listed_without_its_arguments_and_its_caller_is_told(ctx, project):
    with ThreadPoolExecutor() as threads:
        running, pid = threads.submit(ctx.exec, WAITS), written_pid("pid")
        (command,) = until(lambda: cli_json("status")["commands"])
        assert command["program"].startswith("python")
        assert (command["project"], command["owner_pid"]) == (ctx.project, os.getpid())
        shown = cli("status").stdout
        assert command["id"] in shown
        assert "private" not in shown + cli("status", "--json").stdout
        assert max(map(len, shown.splitlines())) <= 80
        assert cli("cancel", command["id"]).stdout == "Stopped.\n"
        assert not alive(pid)
        result = running.result()
    assert (result.ending, result.is_error) == ("stopped", True)
    assert result.text.startswith("so far\n[The user stopped this with `ctxkeep cancel`.]")
    assert ctx.read(result.ref).text == "so far\n"
    assert "nothing is running as" in cli("cancel", command["id"]).stderr
    assert ctx.exec(python("print('next')")).exit_code == 0


@posix
def test_cancel_stops_one_job_and_leaves_the_others(ctx):
    first, second = ctx.start("cd . && TOKEN=private sleep 600"), ctx.start("tail -f /dev/null")
    listed = {command.id: command.program for command in ctx.status().commands}
    assert listed == {first.ref: "sleep", second.ref: "tail"}
    assert cli("cancel", first.ref).returncode == 0
    assert "ctxkeep cancel" in first.wait().text
    assert second.wait(timeout=0).ending == "running"


@posix
def test_no_part_of_a_value_is_taken_for_the_program(ctx):
    values = ["`echo private`", "(private b)", "${X:-a private}", '"$(echo "a private b")"']
    for value in *values, r"$'a\' private b'":
        ctx.start(f"X={value}; Y={value} sleep 600")
    ctx.start("'private!' || sleep 600")
    assert [command.program for command in ctx.status().commands] == [*["sleep"] * 5, "?"]


def test_cancel_starts_no_cluster(ctx):
    assert "nothing is running as" in cli("cancel", "abc").stderr
    assert ctx.status().processes == []


@pytest.mark.parametrize("height", [6, 60])
def test_watch_says_when_rows_do_not_fit(ctx, height):
    ctx.start(WAITS)
    screen = Console(width=80, height=height)
    with screen.capture() as shown:
        screen.print(fitted(view(ctx.status()), screen))
    rows = shown.get().splitlines()
    assert len(rows) <= height
    assert ("more rows do not fit" in rows[-1]) == (height == 6)


@pytest.mark.parametrize("role", ["exec", "index"])
def test_the_log_says_why_a_worker_was_replaced(home, ctx, role):
    ctx.exec(python("pass"))
    ctx.sources()
    pid = until(lambda: pids(ctx, role))[0]
    psutil.Process(pid).kill()
    log = home / "store.db.cluster/broker.log"
    (line,) = until(lambda: [row for row in log.read_text().splitlines() if "replaced" in row])
    assert all(part in line for part in (role, str(pid)))
    assert "killed by signal 9" in line or "exited with" in line
