"""A caller that starts what its requests need: the store's broker, and its own supervisor."""

import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from ctxkeep.common import RELEASE, system
from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import Error, Unavailable
from ctxkeep.common.processes import children
from ctxkeep.common.processes.children import Backoff, Child
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.mask import is_secret_name
from ctxkeep.common.transport.caller import Call, Caller, notify
from ctxkeep.common.transport.folder import Address, Folder
from ctxkeep.common.wire.envelope import PRIVATE, PROTOCOL, Body, Count
from ctxkeep.common.wire.index import Down

HUNG_BROKER = 15.0
_BROKER_FAILURES = 3


class Cluster(Caller):
    def __init__(self, settings: Settings) -> None:
        super().__init__(Folder.of(settings.db_path), os.urandom(4).hex(), os.urandom(32))
        self._settings = settings
        self._pid = os.getpid()
        self._joined = self._closed = False
        self._refusal = ""  # why the store cannot be used, once this is a temporary cluster
        self._starting = threading.RLock()
        self._supervisor: Child | None = None
        self._backoff = Backoff()
        self._launch: threading.Thread | None = None
        self._launch_errors: list[str] = []
        self._accepted: Address | None = None
        self._pulse = 0.0, 0.0, 0.0  # the broker's heartbeat, when it changed, when we last looked

    @property
    def inherited(self) -> bool:
        """After a fork, the sockets and the workers are still the parent's."""
        return os.getpid() != self._pid

    def begin(self, request: Body, limit: Limit) -> Call:
        self._staff(request)
        return super().begin(request, limit)

    def count(self, name: str, reason: str) -> None:
        notify(self, Count(name, reason))

    def abandon(self, id: str) -> None:
        if supervisor := self._supervisor:  # also by pipe: the broker may be the one that is stuck
            supervisor.tell(id)

    def locate(self, limit: Limit) -> Address | None:
        self._join()
        address = self.folder.address()
        if address and address != self._accepted and self._usable(address, limit):
            self._accepted = address
            self._launch_errors.clear()
        if address is None or address != self._accepted:
            self._start_broker()
            return None
        return address

    def tend(self, request: Body) -> None:
        self._staff(request)
        if self._accepted and time.monotonic() - self._pulse[2] > 0.04:
            self._watch_broker(self._accepted)

    def close(self) -> None:
        if self.inherited:
            return
        with self._starting:
            self._closed = True
        if self._supervisor:
            children.stop([self._supervisor], patience=3)
        super().close()
        if self._refusal:
            ask_to_exit(self.folder, Limit.after(0.5))

    def _join(self) -> None:
        """Without write access to the store's folder, commands run in a cluster with no store."""
        with self._starting:
            if self._joined and self.folder.peers.is_dir():
                return
            try:
                self.folder.create()
            except OSError as error:
                self._go_temporary(error)
            self._joined = True

    def _go_temporary(self, cause: OSError) -> None:
        import tempfile

        refusal = f"cannot use the store {self._settings.db_path}: {cause}"
        if self._supervisor or self._refusal:
            raise Unavailable(refusal)
        try:
            folder = Folder(tempfile.mkdtemp(prefix="ctxkeep-"))
            folder.create()
        except OSError:
            raise Unavailable(refusal) from None
        self.folder, self._refusal = folder, refusal

    def _staff(self, request: Body) -> None:
        """Have a live supervisor, if the request is for this client's own workers."""
        with self._starting:
            if self._closed:
                raise Unavailable("the client is closed")
            if request.service not in PRIVATE:
                return
            now, supervisor = time.monotonic(), self._supervisor
            if supervisor and not supervisor.exited.is_set():
                supervisor.kill_if_hung(now)
                return
            if supervisor:
                self._supervisor = None
                self._backoff.died(now - supervisor.started, now)
                if self._backoff.looping and not supervisor.beating:
                    raise Unavailable(f"the supervisor cannot start: {supervisor.last_words}")
            if self._backoff.ready(now):
                self._join()
                ceiling, restarts = self._settings.max_exec_workers, self._backoff.restarts
                arguments = self.folder.path, self.owner, request.service, ceiling, restarts
                argv = children.python("ctxkeep.common.processes.supervisor", *map(str, arguments))
                try:
                    self._supervisor = Child(argv, self.key, env=_environment())
                except OSError as error:
                    raise Unavailable(f"the supervisor cannot start: {error}") from None

    def _usable(self, address: Address, limit: Limit) -> bool:
        """An older cluster is asked to make way. A busy one is used if it speaks our protocol."""
        if (address.protocol, address.release) == (PROTOCOL, RELEASE):
            return True
        if address.process() is None:
            return False
        older = (address.protocol, _numbers(address.release)) < (PROTOCOL, _numbers(RELEASE))
        if older and ask_to_exit(self.folder, limit.at_most(2), only_if_idle=True):
            return False
        if address.protocol != PROTOCOL:
            remedy = "run `ctxkeep down`" if older else "upgrade this ctxkeep, or restart its host"
            raise Unavailable(
                f"ctxkeep {address.release} (pid {address.pid}) is serving this store, and this is"
                f" {RELEASE}: {remedy}"
            )
        return True

    def _watch_broker(self, address: Address) -> None:
        """Start a successor to a dead broker. Kill one that has been silent too long."""
        with self._starting:
            now = time.monotonic()
            beat, changed, looked = self._pulse
            with suppress(OSError):
                if (latest := self.folder.connection.stat().st_mtime) != beat or now - looked > 2:
                    beat, changed = latest, now
            self._pulse = beat, changed, now
            if self.folder.address() != address:
                return
            if (process := address.process()) is None:
                self._start_broker()
            elif now - changed > HUNG_BROKER:
                with suppress(Exception):
                    process.kill()

    def _start_broker(self) -> None:
        """If two clients do this at once, one broker gets the lock and the other exits."""
        with self._starting:
            if self._launch and self._launch.is_alive():
                return
            if len(self._launch_errors) >= _BROKER_FAILURES:
                why = self._launch_errors[-1]
                self._launch_errors.clear()
                raise Unavailable(f"the broker cannot start: {why}")
            self._launch = threading.Thread(target=self._run_broker, daemon=True)
            self._launch.start()

    def _run_broker(self) -> None:
        arguments = str(self.folder.path), self._settings.db_path, self._refusal
        try:
            self.folder.create()
            process = subprocess.Popen(
                children.python("ctxkeep.broker", *arguments),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd=Path(os.sep).absolute(),
                env=_environment(),
                **system.APART,
            )
        except OSError as error:
            return self._launch_errors.append(str(error))
        if complaint := process.communicate()[1].decode(errors="replace").strip():
            self._launch_errors.append(complaint.splitlines()[-1])
        return None


def ask_to_exit(folder: Folder, limit: Limit, *, only_if_idle: bool = False) -> bool:
    caller = Caller(folder, "")
    try:
        return caller.call(Down(only_if_idle), bool, limit)
    except Error:
        return False
    finally:
        caller.close()


def _environment() -> dict[str, str]:
    """Commands get the caller's variables with each request; our own processes need no secrets."""
    return {name: value for name, value in os.environ.items() if not is_secret_name(name)}


def _numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".") if part.isdigit()]
