"""Starts the two processes that start all others: the store's broker, and a client's supervisor."""

import os
import threading
import time

from ctxkeep.common.errors import Unavailable
from ctxkeep.common.masking.names import is_secret_name
from ctxkeep.common.processes.child import Child, spawn
from ctxkeep.common.processes.pool import Backoff
from ctxkeep.common.transport.folder import ClusterFolder

_BROKER_FAILURES = 3
_SUPERVISOR = "ctxkeep.common.processes.supervisor"


class BrokerLauncher:
    """Starts a broker, one attempt at a time.

    If two clients do this at once, one broker gets the lock and the other exits.
    """

    def __init__(self, store: str) -> None:
        self._store = store
        self._attempt: threading.Thread | None = None
        self._failures: list[str] = []

    @property
    def is_starting(self) -> bool:
        return bool(self._attempt and self._attempt.is_alive())

    def start(self, folder: ClusterFolder, refusal: str) -> None:
        """Begin an attempt unless one is under way. Raises Unavailable once several have failed."""
        if self.is_starting:
            return
        if len(self._failures) >= _BROKER_FAILURES:
            why = self._failures[-1]
            self.forget_failures()
            raise Unavailable(f"the broker cannot start: {why}")
        self._attempt = threading.Thread(target=self._run, args=(folder, refusal), daemon=True)
        self._attempt.start()

    def forget_failures(self) -> None:
        self._failures.clear()

    def _run(self, folder: ClusterFolder, refusal: str) -> None:
        try:
            folder.create()
            process = spawn("ctxkeep.broker", folder.path, self._store, refusal, env=_environment())
        except OSError as error:
            self._failures.append(str(error))
            return
        if complaint := process.communicate()[0].decode(errors="replace").strip():
            self._failures.append(complaint.splitlines()[-1])


class SupervisorLauncher:
    """Starts a client's supervisor, and another when that one has died."""

    def __init__(self, owner: str, key: bytes, ceiling: int, stdin: int | None) -> None:
        self._stdin = stdin
        self.child: Child | None = None
        self._owner, self._key, self._ceiling = owner, key, ceiling
        self._backoff = Backoff()

    def is_due(self) -> bool:
        """Whether to start one now. Kills one that hangs; raises if they keep failing to start."""
        now, child = time.monotonic(), self.child
        if child and not child.exited.is_set():
            child.kill_if_hung(now)
            return False
        if child:
            self.child = None
            self._backoff.died(now - child.started, now)
            if self._backoff.looping and not child.beating:
                raise Unavailable(f"the supervisor cannot start: {child.last_error}")
        return self._backoff.ready(now)

    def start(self, folder: ClusterFolder, first_role: str) -> None:
        """Start a supervisor, which starts a worker of `first_role` at once."""
        arguments = folder.path, self._owner, first_role, self._ceiling, self._backoff.restarts
        handle = "" if self._stdin is None else self._stdin
        try:
            process = spawn(_SUPERVISOR, *arguments, handle, env=_environment(), handle=self._stdin)
        except OSError as error:
            raise Unavailable(f"the supervisor cannot start: {error}") from None
        self.child = Child(process, self._key)


def _environment() -> dict[str, str]:
    """The variables for our own processes, which need no secrets: each request brings its own."""
    return {name: value for name, value in os.environ.items() if not is_secret_name(name)}
