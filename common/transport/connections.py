"""One process's connections to the broker, of which each call in progress has its own."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ctxkeep.common.deadline import HANDSHAKE_TIMEOUT, Deadline
from ctxkeep.common.errors import Unavailable
from ctxkeep.common.transport.folder import Address, ClusterFolder
from ctxkeep.common.wire.envelope import Body

if TYPE_CHECKING:  # zmq loads once the workers are on their way
    from ctxkeep.common.transport.link import Link

TICK = 0.05  # seconds that a wait lasts before the deadline and the processes are checked
_IDLE_LINKS = 16


class Connections:
    """Opens connections, and keeps those that are not in use. Thread-safe.

    This class only waits for a broker. A subclass that may start one overrides `locate` and
    `check_processes`.
    """

    def __init__(self, folder: ClusterFolder, owner: str, key: bytes = b"") -> None:
        self.folder, self.owner, self.key = folder, owner, key
        self._idle: list[Link] = []
        self._lock = threading.Lock()

    def locate(self, deadline: Deadline) -> Address | None:
        """The address of the broker to use, or None if there is none yet."""
        return self.folder.address()

    def check_processes(self, request: Body) -> None:
        """Replace what the request needs, if it has died. Runs often while a call waits."""

    def is_starting(self) -> bool:
        """Whether a broker that this process has started is still loading."""
        return False

    def abandon(self, id: str) -> None:
        """Tell the workers that nobody waits for this private request any more."""

    def idle_link(self) -> "Link | None":
        """Take a live connection that no call is using, if there is one."""
        with self._lock:
            while self._idle:
                if (link := self._idle.pop()).connected():
                    return link
                link.close()
        return None

    def dial(self, deadline: Deadline, waiting: Callable[[], None]) -> "Link":
        """Open a connection. `waiting` runs between attempts, and raises to end them."""
        from ctxkeep.common.transport.link import Link

        while True:
            waiting()
            if (address := self.locate(deadline)) is None:
                time.sleep(0.01)
                continue
            try:
                link = Link(self.folder, address)
            except OSError as error:
                raise Unavailable(f"cannot join the cluster: {error}") from None
            try:
                handshake = deadline.at_most(HANDSHAKE_TIMEOUT)
                while handshake.left > 0 and self.locate(deadline) == address:
                    if link.connected(min(TICK, handshake.left)):
                        return link
                    waiting()
            except BaseException:
                link.close()
                raise
            link.close()

    def put_back(self, link: "Link") -> None:
        """Keep a connection for a later call."""
        with self._lock:
            self._idle.append(link)
            if len(self._idle) > _IDLE_LINKS:
                self._idle.pop(0).close(linger=0.2)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close(linger=0.2)
