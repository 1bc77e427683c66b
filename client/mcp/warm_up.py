"""Starts ctxkeep's processes while the MCP SDK is being imported, which takes about a second."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ctxkeep.client import Client
from ctxkeep.common.errors import Error


@contextmanager
def warming_up(client: Client) -> Iterator[None]:
    """Have the broker, the index worker and an exec worker started, on another thread."""
    cancel = threading.Event()

    def start() -> None:
        with suppress(Error):  # the model's first call will meet the same error, and report it
            client.exec("exit", keep_leftovers=False, cancel=cancel)

    (thread := threading.Thread(target=start, daemon=True)).start()
    try:
        yield
    finally:
        cancel.set()
        thread.join()
