"""`python -m ctxkeep.broker FOLDER STORE [REFUSAL]`: be the store's broker, unless it has one."""

import logging
import math
import os
import shutil
import signal
import sys

import filelock

from ctxkeep.broker.server import IDLE_EXIT, Server
from ctxkeep.common.errors import Unavailable
from ctxkeep.common.transport.folder import ClusterFolder
from ctxkeep.common.transport.surroundings import lift_limits


def run(folder_path: str, store: str, refusal: str = "", *, foreground: bool = False) -> None:
    """Take the broker's lock and serve until it is time to exit."""
    os.umask(0o077)
    logging.raiseExceptions = False  # a full disk must not stop the routing
    lift_limits()
    folder = ClusterFolder(folder_path)
    lock = filelock.FileLock(folder.broker_lock, mode=0o600)
    try:
        lock.acquire(timeout=0.2, poll_interval=0.02)
    except filelock.Timeout:
        if foreground:
            raise Unavailable(f"{store} already has a broker; run `ctxkeep down` first") from None
        return
    server = Server(folder, store, math.inf if foreground else 3 if refusal else IDLE_EXIT, refusal)
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: server.stop.set())
    if not foreground:  # the client that started this process reads its errors up to here
        for stream in 1, 2:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    server.run()
    lock.release()
    if refusal:  # a temporary cluster, for one client that cannot use its store
        shutil.rmtree(folder.path, ignore_errors=True)


if __name__ == "__main__":
    if sys.platform != "win32" and os.fork():  # outlive the client, and be no child of it
        os._exit(0)
    run(*sys.argv[1:])
