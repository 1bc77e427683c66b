"""The cluster's folder, beside the store: how peers find the broker and earn a connection.

    connection.json   where the broker listens; its time stamp is the broker's heartbeat
    peers/            the allow-list: one empty file for each public key that may connect once
    broker.lock, writer.lock, broker.log

Nothing in it is secret. A peer makes its own key pair and lists the public half, so only a process
that can write here gets in.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ctxkeep.common import system
from ctxkeep.common.transport.surroundings import Surroundings

if TYPE_CHECKING:
    import psutil

_READERS_TIMEOUT = 3.0  # seconds


class Address(msgspec.Struct, frozen=True):
    """Where a broker listens, and which process it is. Every release must read these fields."""

    endpoint: str
    public_key: str
    protocol: int
    release: str
    pid: int
    started: float  # seconds after boot
    surroundings: Surroundings = msgspec.field(default_factory=Surroundings)
    created: float = 0  # the same time, by the wall clock

    def process(self) -> "psutil.Process | None":
        """The broker, if it is still alive."""
        import psutil

        try:
            process = psutil.Process(self.pid)
            # Setting the clock moves the first of these on Windows, and the second on Linux.
            drifts = (
                seconds_after_boot(process) - self.started,
                process.create_time() - self.created,
            )
            same = min(map(abs, drifts)) < 2
            return process if same and process.status() != psutil.STATUS_ZOMBIE else None
        except psutil.Error:
            return None


def seconds_after_boot(process: "psutil.Process") -> float:
    """When a process started, counted from the machine's start."""
    import psutil

    return process.create_time() - psutil.boot_time()


class ClusterFolder:
    """The files in a cluster's folder, and the operations on them."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.connection = self.path / "connection.json"
        self.peers = self.path / "peers"
        self.broker_lock = self.path / "broker.lock"
        self.writer_lock = self.path / "writer.lock"
        self.log = self.path / "broker.log"

    @classmethod
    def of(cls, store: str) -> "ClusterFolder":
        """The folder of this store's cluster."""
        return cls(f"{store}.cluster")

    def create(self) -> None:
        """Make the folder. Raises OSError unless this user, and no other, can write in it."""
        system.make_private_folder(self.peers)
        if not system.is_private(self.path):
            raise PermissionError(f"{self.path} must belong to you and have mode 0700")
        trial = os.urandom(32)
        try:  # a new broker also needs room for its address
            (self.peers / trial.hex()).write_bytes(b"" if self.connection.exists() else trial)
        finally:
            self.revoke(trial)

    def address(self) -> Address | None:
        """The address that the latest broker published, if there is one."""
        try:
            return msgspec.json.decode(self.connection.read_bytes(), type=Address)
        except (OSError, ValueError, msgspec.MsgspecError):
            return None

    def publish(self, address: Address) -> None:
        """Write the broker's address, all at once."""
        draft = self.connection.with_suffix(".new")
        for stale in draft, self.connection:  # first, since on a full disk that makes the room
            _remove(stale)
        with draft.open("xb") as file:  # never through a link
            file.write(msgspec.json.encode(address))
        draft.replace(self.connection)

    def broker_is_beating(self) -> bool:
        """Whether the broker has lately touched its address, even if its process is hidden."""
        try:
            return time.time() - self.connection.stat().st_mtime < 2
        except OSError:
            return False

    def allow(self, public_key: bytes) -> None:
        """List a key, so that it can connect once."""
        (self.peers / public_key.hex()).touch(mode=0o600)

    def sweep_peers(self) -> None:
        """Remove the keys of peers that died before they connected."""
        for key in self.peers.iterdir():
            with suppress(OSError):
                if time.time() - key.stat().st_mtime > 60:
                    key.unlink()

    def revoke(self, public_key: bytes) -> bool:
        """Take the key off the list. Returns whether it was there."""
        try:
            (self.peers / public_key.hex()).unlink()
        except OSError:
            return False
        return True


def _remove(file: Path) -> None:
    """Remove a file if it is there. Windows refuses for as long as any process is reading it."""
    give_up = time.monotonic() + _READERS_TIMEOUT
    while time.monotonic() < give_up:
        with suppress(PermissionError):
            return file.unlink(missing_ok=True)
        time.sleep(0.003)
    return file.unlink(missing_ok=True)
