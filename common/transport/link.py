"""One connection to one broker. One thread uses it at a time."""

import math
from typing import Any

import zmq
from zmq.utils import z85

from ctxkeep.common.transport.folder import Address, ClusterFolder
from ctxkeep.common.wire import envelope
from ctxkeep.common.wire.envelope import Message

_POLLIN, _POLLOUT, _DONTWAIT = int(zmq.POLLIN), int(zmq.POLLOUT), int(zmq.DONTWAIT)
_MORE = int(zmq.DONTWAIT | zmq.SNDMORE)


def readable(sources: list[Any], wait: float) -> list[Any]:
    """Those of the sockets and file descriptors that have input within `wait` seconds."""
    watched = [(source, _POLLIN) for source in sources]
    return [source for source, _ in zmq.zmq_poll(watched, _milliseconds(wait))]


def send(socket: "zmq.Socket[bytes]", *frames: bytes) -> None:
    """Send a message without blocking. Raises ZMQError if it is not taken."""
    for frame in frames[:-1]:
        socket.send(frame, _MORE)
    socket.send(frames[-1], _DONTWAIT)


def _milliseconds(wait: float) -> int:
    return max(0, math.ceil(wait * 1000))


class Link:
    """An encrypted connection. It never reconnects, so nothing for one broker reaches the next.

    Raises OSError if this process may not write in the cluster's folder.
    """

    def __init__(self, folder: ClusterFolder, address: Address) -> None:
        public, secret = zmq.curve_keypair()
        self.address = address
        self._folder, self._public = folder, z85.decode(public)
        folder.allow(self._public)
        try:
            self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
            self.socket.set(zmq.LINGER, 0)
            self.socket.set(zmq.IMMEDIATE, 1)  # writable only from the handshake to the disconnect
            self.socket.set(zmq.RECONNECT_IVL, -1)
            self.socket.set(zmq.CURVE_PUBLICKEY, public)
            self.socket.set(zmq.CURVE_SECRETKEY, secret)
            self.socket.set(zmq.CURVE_SERVERKEY, address.public_key.encode())
            self.socket.connect(address.endpoint)
        except zmq.ZMQError as error:
            folder.revoke(self._public)
            raise OSError(error.errno, f"cannot open a socket to the broker: {error}") from None

    def connected(self, wait: float = 0) -> bool:
        return bool(zmq.zmq_poll([(self.socket, _POLLOUT)], _milliseconds(wait)))

    def send(self, message: Message, body: bytes = b"") -> bool:
        """Send a message. Returns False if nothing left this process."""
        try:
            send(self.socket, envelope.encode(message), body)
        except zmq.Again:
            return False
        return True

    def receive(self, wait: float = 0) -> tuple[Message, bytes] | None:
        """The next message and its body, if one arrives within `wait` seconds."""
        return self.take() if readable([self.socket], wait) else None

    def take(self) -> tuple[Message, bytes]:
        """The message that `readable` announced."""
        header, body = self.socket.recv(), self.socket.recv()
        return envelope.decode(header), body

    def close(self, linger: float = 0) -> None:
        self._folder.revoke(self._public)
        self.socket.close(int(linger * 1000))
