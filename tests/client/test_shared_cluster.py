"""A shared cluster is no worse for a client because of who started it, or of a slow disk."""

import os
import re
import shutil
import socket
import subprocess
import sys

import psutil
import pytest
from harness import alive, linux, need, pids, shell_python, until

from ctxkeep import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline

pytestmark = [linux, pytest.mark.usefixtures("home", "project")]
CTXKEEP = f"{sys.executable} -m ctxkeep"
LARGE = "head -c 3000000 /dev/urandom | base64"
LOOPBACK_UP = shell_python(
    "import fcntl, socket, struct;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"
)


def in_own_network(command):
    unshare = ["unshare", "-rn", "sh", "-c"]
    need(shutil.which("unshare") and subprocess.run([*unshare, "true"]).returncode == 0, "unshare")
    return subprocess.run([*unshare, command], capture_output=True, text=True)


@pytest.mark.parametrize(("limit", "named"), [("-f 1000", "file size"), ("-v 900000", "memory")])
def test_a_cluster_under_anothers_limit_is_replaced(ctx, limit, named):
    subprocess.run(["bash", "-c", f"ulimit {limit}; {CTXKEEP} exec true"], check=True)
    assert any(named in problem for problem in ctx.status().problems)
    assert ctx.exec(LARGE).ref
    until(lambda: ctx.status().healthy)


def test_a_cluster_whose_program_is_removed_makes_way(ctx, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    added = [f"site.addsitedir({path!r})" for path in sys.path if path.endswith("site-packages")]
    (packages / "ours.pth").write_text("; ".join(["import site", *added]))
    subprocess.run([tmp_path / "venv/bin/python", "-m", "ctxkeep", "up"], check=True)
    (broker,) = pids(ctx, "broker")
    shutil.rmtree(tmp_path / "venv")
    until(lambda: not alive(broker))
    assert ctx.exec(LARGE).ref


def test_from_another_network_a_command_runs_and_is_not_stored(ctx):
    ctx.index("text")
    done = in_own_network(f"{LOOPBACK_UP}; {CTXKEEP} exec 'seq 9999'")
    assert (done.returncode, done.stdout[:4]) == (0, "1\n2\n")
    assert re.search("not stored.*another network namespace", done.stdout)


def test_a_broker_that_is_cut_off_from_the_network_is_replaced(ctx):
    done = in_own_network(f"{LOOPBACK_UP}; {CTXKEEP} up")
    assert done.returncode == 0
    cut_off = ctx.cluster.folder.address()
    stored = ctx.exec("seq 9999").ref
    if cut_off.surroundings.interfaces < len(socket.if_nameindex()):
        assert stored
    else:  # this machine's own network is as bare
        assert not stored
        cut_off.process().terminate()


def test_without_loopback_the_error_names_it():
    done = in_own_network(f"{CTXKEEP} exec --timeout 600 true")
    assert done.returncode == 125
    assert "loopback" in done.stderr


def test_waiting_for_a_slow_disk_is_work(project, monkeypatch):
    (project / "sitecustomize.py").write_text(
        """if 1:
        import sys, time
        if 'ctxkeep.workers.index' in sys.orig_argv:
            from ctxkeep.workers.index.store import uploads
            commit = uploads.commit
            uploads.commit = lambda *arguments: time.sleep(5) or commit(*arguments)
        """
    )
    monkeypatch.setenv("PYTHONPATH", str(project), prepend=os.pathsep)
    with Client() as ctx:
        assert ctx.exec("seq 9999").ref


def test_the_broker_is_found_after_the_clock_was_set(home, ctx, monkeypatch):
    ctx.index("text")
    boot = (
        psutil.boot_time()
    )  # on Windows this moves with the clock, and a process's start does not
    monkeypatch.setattr(psutil, "boot_time", lambda: boot + 3)
    assert ctx.status().healthy
    assert shutdown.down(ctx.settings.db_path, Deadline.after(None))
