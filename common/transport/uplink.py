"""The standing connection of a worker or a supervisor, which follows the broker's successors."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from ctxkeep.common.deadline import HANDSHAKE_TIMEOUT
from ctxkeep.common.transport.folder import ClusterFolder
from ctxkeep.common.transport.link import Link, readable
from ctxkeep.common.wire.envelope import PROTOCOL, Message


class Uplink:
    """Stays connected to whichever broker is running, and calls `greet` on each new connection.

    It belongs to one thread, but any thread may `wake` it.
    """

    def __init__(self, folder: ClusterFolder, greet: Callable[[], None]) -> None:
        self._folder, self._greet = folder, greet
        self._link: Link | None = None
        self._greeted = False
        self._dialled = self._lost = time.monotonic()
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)

    def wake(self) -> None:
        with suppress(BlockingIOError):
            self._ringer.send(b"!")

    def send(self, message: Message, body: bytes = b"") -> None:
        """Send a message, or drop it if there is no broker: `greet` tells the next what matters."""
        if self._link and self._greeted and not self._link.send(message, body):
            self._hang_up()

    def receive(self, wait: float) -> Iterator[tuple[Message, bytes]]:
        """What arrives within `wait` seconds, or until `wake`."""
        link = self._link if self._greeted else self._dial()
        if link is None and time.monotonic() - self._lost < 2:
            wait = min(wait, 0.01)
        ready = readable([self._bell.fileno(), *([link.socket] if link else [])], wait)
        if self._bell.fileno() in ready:
            self._bell.recv(4096)
        if link and link.socket in ready:
            yield link.take()
            yield from iter(link.receive, None)
        elif link and not ready and not link.connected():
            self._hang_up()

    def _dial(self) -> Link | None:
        address, now = self._folder.address(), time.monotonic()
        if self._link and (
            self._link.address != address or now - self._dialled > HANDSHAKE_TIMEOUT
        ):
            self._link.close()
            self._link = None
        if self._link is None and address and address.protocol == PROTOCOL:
            with suppress(OSError):
                self._link, self._dialled = Link(self._folder, address), now
        if self._link is None or not self._link.connected(0.01):
            return None
        self._greeted = True
        self._greet()
        return self._link

    def _hang_up(self) -> None:
        self.close()
        self._link, self._greeted, self._lost = None, False, time.monotonic()

    def close(self) -> None:
        if self._link:
            self._link.close()
