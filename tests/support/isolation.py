"""Runs a host with only loopback, an empty environment and a throwaway home."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
from harness import need

# Where .ci/hosts installs the tests' own copies.
HOSTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ctxkeep-ci/hosts")
_HOLDER = """if 1:
    import fcntl, socket, struct, sys
    channel = socket.socket(fileno=0)
    fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # loopback up
    while channel.send(b"!") and channel.recv(1):
        listener = socket.create_server(("127.0.0.1", 0))
        socket.send_fds(channel, [b"!"], [listener.fileno()])
        listener.close()
"""


class Isolation:
    """A network namespace, with `home` and `work` folders under `root`, and a `temp` folder."""

    def __init__(self, root):
        need(sys.platform == "linux" and shutil.which("nsenter"), "Linux, with nsenter")
        need(subprocess.run(["unshare", "-rn", "true"]).returncode == 0, "user namespaces")
        self.home, self.work = root / "user", root / "work"
        for folder in self.home, self.work:
            folder.mkdir()
        self.temp = Path(tempfile.mkdtemp())  # under `root`, a socket's path would be too long
        self.env = {"HOME": str(self.home), "TMPDIR": str(self.temp), "PATH": "/usr/bin:/bin"}
        self._channel, theirs = socket.socketpair()
        with theirs:
            argv = ["unshare", "-rn", sys.executable, "-c", _HOLDER]
            self._holder = subprocess.Popen(argv, stdin=theirs)
        assert self._channel.recv(1)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.run(sys.executable, "-m", "ctxkeep", "down")
        self._channel.close()
        self._holder.wait()
        shutil.rmtree(self.temp, ignore_errors=True)

    def serve(self, server):
        """Move a socketserver to a port inside, and serve it on a thread. Returns its address."""
        self._channel.send(b"?")
        (descriptor,) = socket.recv_fds(self._channel, 1, 1)[1]
        self._channel.recv(1)
        server.socket.close()
        server.socket = socket.socket(fileno=descriptor)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{server.socket.getsockname()[1]}"

    def processes(self, argument):
        """The processes inside that have this argument."""
        found = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                ours = process.environ().get("HOME") == self.env["HOME"]
                if ours and argument in process.cmdline():
                    found.append(process)
        return found

    def argv(self, *arguments):
        """The argv that runs a program inside."""
        enter = [
            shutil.which("nsenter"),
            "-t",
            self._holder.pid,
            "-U",
            "-n",
            "--preserve-credentials",
        ]
        return list(map(str, [*enter, *arguments]))

    def run(self, *arguments, **options):
        options = {"cwd": self.work, "env": self.env, "encoding": "utf-8"} | options
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(self.argv(*arguments), capture_output=True, **options)
