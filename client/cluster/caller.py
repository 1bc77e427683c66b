"""A caller that starts what its requests need: the store's broker, and its own supervisor."""

import math
import os
import threading
import time
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from ctxkeep.cluster.launcher import BrokerLauncher, SupervisorLauncher
from ctxkeep.cluster.versions import ask_to_exit, is_usable
from ctxkeep.cluster.watchdog import Watchdog
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import Unavailable
from ctxkeep.common.processes.child import stop_children
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.units import byte_count
from ctxkeep.common.transport.call import Call, OnProgress
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.transport.folder import Address, ClusterFolder
from ctxkeep.common.transport.surroundings import Surroundings, check_loopback
from ctxkeep.common.wire.envelope import PRIVATE, Body
from ctxkeep.common.wire.index import LIMITS_LAST, KeepWithin

T = TypeVar("T")
_KEY_SIZE = 32
_REPLACE_AGAIN = 30.0  # seconds: two clients with different limits must not fight
_APART = "its broker runs in another network namespace"


class Cluster(Caller):
    """One client's view of the cluster: which broker to use, and what to start."""

    def __init__(self, settings: Settings, stdin: int | None = None) -> None:
        folder = ClusterFolder.of(settings.db_path)
        super().__init__(folder, os.urandom(4).hex(), os.urandom(_KEY_SIZE))
        self._store = settings.db_path
        self._pid = os.getpid()
        self._joined = self._closed = False
        self._refusal = ""  # why the store cannot be used, once this is a temporary cluster
        self._starting = threading.RLock()
        self._broker = BrokerLauncher(settings.db_path)
        self._supervisor = SupervisorLauncher(
            self.owner, self.key, settings.max_exec_workers, stdin
        )
        self._watchdog = Watchdog()
        self._accepted: Address | None = None
        self._limits, self._limits_named = _limits_of(settings), -math.inf
        self._replaced = -math.inf  # when this client last killed a broker

    @cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings.here()

    @property
    def inherited(self) -> bool:
        """Whether this process is a fork, whose sockets and workers are still the parent's."""
        return os.getpid() != self._pid

    def begin(self, request: Body, deadline: Deadline) -> Call:
        self._ensure_supervisor(request)
        return super().begin(request, deadline)

    def call(
        self, request: Body, reply: type[T], deadline: Deadline, progress: OnProgress | None = None
    ) -> T:
        answer = super().call(request, reply, deadline, progress)
        if self._limits and time.monotonic() - self._limits_named > LIMITS_LAST / 6:
            self._limits_named = time.monotonic()
            self.notify(self._limits, Deadline.after(None))
        return answer

    def abandon(self, id: str) -> None:
        if supervisor := self._supervisor.child:  # by pipe too: the broker may be stuck
            supervisor.tell(id)

    def locate(self, deadline: Deadline) -> Address | None:
        self._join()
        address = self.folder.address()
        is_new = address is not None and address != self._accepted
        if (
            address
            and is_new
            and self._suits(address)
            and is_usable(self.folder, address, deadline)
        ):
            self._accepted = address
            self._broker.forget_failures()
        if address is None or address != self._accepted:
            self._start_broker()
            return None
        return address

    def check_processes(self, request: Body) -> None:
        self._ensure_supervisor(request)
        with self._starting:
            if self._accepted and self._watchdog.finds_dead(self.folder, self._accepted):
                self._start_broker()

    def is_starting(self) -> bool:
        return self._broker.is_starting

    def close(self) -> None:
        """End this client's workers, and the whole cluster if it is a temporary one."""
        if self.inherited:
            return
        with self._starting:
            self._closed = True
        if supervisor := self._supervisor.child:
            stop_children([supervisor], timeout=10)
        super().close()
        if self._refusal:
            ask_to_exit(self.folder, Deadline.after(0.5))

    def _suits(self, address: Address) -> bool:
        """Whether to go on with a broker that another started. One that confines us is killed.

        That is safe: commands go on, and their callers turn to the next broker.
        """
        theirs, ours = address.surroundings, self._surroundings
        apart = theirs.apart_from(ours)
        if not (apart or theirs.tighter_than(ours)):
            return True
        with self._starting:
            process, now = address.process(), time.monotonic()
            if process and now > self._replaced + _REPLACE_AGAIN:
                self._replaced = now
                with suppress(Exception):
                    process.kill()
                    process.wait(1)
            elif apart and process and now > self._replaced + 2:
                raise Unavailable(f"cannot use the store {self._store}: {_APART}")
        return not apart

    def _ensure_supervisor(self, request: Body) -> None:
        """Have a live supervisor, if the request is for this client's own workers."""
        with self._starting:
            if self._closed:
                raise Unavailable("the client is closed")
            if request.service in PRIVATE and self._supervisor.is_due():
                self._join()
                self._supervisor.start(self.folder, PRIVATE[request.service])

    def _start_broker(self) -> None:
        with self._starting:
            self._broker.start(self.folder, self._refusal)

    def _join(self) -> None:
        """Make the cluster's folder. If the store is out of reach, use a cluster that has none."""
        with self._starting:
            if self._joined and self.folder.peers.is_dir():
                return
            check_loopback()
            try:
                self.folder.create()
            except OSError as error:
                self._go_temporary(str(error))
            if not self._joined and self._is_shut_out():
                self._go_temporary(_APART)
            self._joined = True

    def _is_shut_out(self) -> bool:
        """Whether a broker runs in another network, and not in one more confined than ours."""
        address, ours = self.folder.address(), self._surroundings
        if address is None or not address.surroundings.apart_from(ours):
            return False
        if address.process():
            return ours.interfaces <= address.surroundings.interfaces
        return self.folder.broker_is_beating()

    def _go_temporary(self, cause: str) -> None:
        import tempfile

        refusal = f"cannot use the store {self._store}: {cause}"
        if self._supervisor.child or self._refusal:
            raise Unavailable(refusal)
        try:
            folder = ClusterFolder(tempfile.mkdtemp(prefix="ctxkeep-"))
            folder.create()
        except OSError:
            raise Unavailable(refusal) from None
        self.folder, self._refusal = folder, refusal


def _limits_of(settings: Settings) -> KeepWithin | None:
    days, size = settings.keep_days, settings.max_store_size
    if days is None and size is None:
        return None
    return KeepWithin(days and days * 86_400, None if size is None else byte_count("", size))
