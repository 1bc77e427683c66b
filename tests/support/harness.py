"""What many tests need: waiting on a condition, the command line, and finding our processes."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
WINDOWS = sys.platform == "win32"
PATIENCE = 120  # seconds that a test waits for what is sure to come, on however slow a machine
posix = pytest.mark.skipif(WINDOWS, reason="needs bash and POSIX signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def until(condition, seconds=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def need(present, what):
    """A missing program skips a test on a developer's machine, and fails it in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def cli(*arguments, input=None, **options):
    argv = [sys.executable, "-m", "ctxkeep", *map(str, arguments)]
    if input is None:
        options["stdin"] = subprocess.DEVNULL
    return subprocess.run(argv, input=input, capture_output=True, encoding="utf-8", **options)


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def python(code):
    """An argv that runs this code, on any system."""
    return [sys.executable, "-X", "utf8", "-c", code]


def shell_python(code):
    return shlex.join(python(code))


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def written_pid(path):
    """The pid that a command writes to this file once it runs."""
    return int(until(lambda: Path(path).exists() and Path(path).read_text().strip()))


def processes(home):
    """The cluster's processes for stores under this folder, found without asking the cluster."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if " -m ctxkeep." in (line := " ".join(process.info["cmdline"] or ()))
        and f" {home}{os.sep}" in line
    ]


def pages(ctx, ref, **how):
    offset = 0
    while offset is not None:
        yield (page := ctx.read(ref, offset=offset, **how))
        offset = page.next_offset


def pids(ctx, role, state=None):
    return [
        process.pid
        for process in ctx.status().processes
        if process.role == role and process.pid and state in (None, process.state)
    ]


def everything_written(home):
    """The bytes of every file under `home`, and of every zstd frame in its store."""
    from contextlib import closing

    import apsw

    from ctxkeep.common import zstd

    found = b"".join(
        path.read_bytes()
        for path in Path(home).rglob("*")
        if path.is_file() and path.suffix != ".lock" and not path.name.endswith("-shm")
    )
    with closing(apsw.Connection(str(home / "store.db"), apsw.SQLITE_OPEN_READONLY)) as db:
        db.set_busy_timeout(30_000)
        return found + b"".join(
            zstd.decompress(data) for (data,) in db.execute("SELECT data FROM blocks")
        )


def change_store(home, statement):
    """Run a statement beside the index worker. Under Wine, SQLite does not wait for a lock."""
    from contextlib import closing, suppress

    import apsw

    def changed():
        with suppress(apsw.BusyError), closing(apsw.Connection(str(home / "store.db"))) as db:
            db.execute(statement)
            return True
        return False

    until(changed)


def make_older(transcript, seconds):
    """Move the times in a host's transcript back."""

    def earlier(match):
        time = datetime.fromisoformat(match[1]) - timedelta(seconds=seconds)
        return f'"timestamp":"{time:%Y-%m-%dT%H:%M:%S.%f}'[:-3] + 'Z"'

    transcript.write_text(re.sub(r'"timestamp":"([^"]+Z)"', earlier, transcript.read_text()))
