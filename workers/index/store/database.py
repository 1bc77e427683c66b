"""The file: one writing connection, read-only ones for lookups, and errors that name it."""

import errno
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Literal

import apsw
import filelock
from apsw import Connection

from ctxkeep.common import system, zstd
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import (
    ForeignStore,
    NewerStore,
    StoreDamaged,
    StoreError,
    StoreFull,
    StoreLocked,
    StoreUnwritable,
)
from ctxkeep.common.system import file_size, store_size
from ctxkeep.common.transport.folder import ClusterFolder
from ctxkeep.workers.index.store import migrations, schema

_WAL_LIMIT = 32 << 20
_LOCKED = 1.5  # seconds to wait for another program's lock
_CAUSES: dict[type[Exception], type[StoreError]] = {  # any other error of SQLite's means damage
    apsw.BusyError: StoreLocked,
    apsw.LockedError: StoreLocked,
    apsw.FullError: StoreFull,
    apsw.CantOpenError: StoreError,
    apsw.IOError: StoreError,
    apsw.NoMemError: StoreError,
    apsw.PermissionsError: StoreError,
    apsw.ReadOnlyError: StoreError,
}
_SUFFIXES = ("", "-wal", "-shm")


class Database:
    """The store's connections.

    The file is opened on first use, and again after a failure, so that a repaired store just works.
    """

    def __init__(self, path: Path, folder: ClusterFolder, refusal: str = "") -> None:
        self.path = path
        self.waiting: set[int] = set()  # threads in line for the writing connection
        self.folder, self._refusal = folder, refusal
        # A second index worker, even one about to die, would undo this one's unfinished work.
        self._sole_writer = filelock.FileLock(folder.writer_lock, mode=0o600, thread_local=False)
        self._turn = threading.RLock()
        self._writer: Connection | None = None
        self._readers: list[Connection] = []
        self._inode = 0
        self._locked_out = -math.inf

    @contextmanager
    def writing(self, *, transaction: bool = True) -> Iterator[Connection]:
        """Take the writing connection. What the block changes then survives any process's death."""
        with self._my_turn(), self._named_errors():
            db = self._open()
            try:
                if transaction:
                    self._begin(db)
                yield db
                _end(db, "COMMIT")
            finally:
                _end(db, "ROLLBACK")
            self._check_in_place()
            if file_size(f"{self.path}-wal") > _WAL_LIMIT:
                self.empty_wal(db, timeout=0.2)

    @contextmanager
    def reading(self, deadline: Deadline) -> Iterator[Connection]:
        """Take a connection to one snapshot, in which queries stop at the deadline."""
        with self._named_errors():
            if not self.is_open:
                with self._my_turn():
                    self._open()
            pool = self._readers
            try:
                db = pool.pop()
            except IndexError:
                db = self._connect(apsw.SQLITE_OPEN_READONLY)
            db.set_progress_handler(lambda: deadline.cancelled or deadline.left <= 0, 200_000)
            try:
                db.execute("BEGIN")
                yield db
            except apsw.InterruptError:
                deadline.check("reading the store")
                raise
            finally:
                _end(db, "ROLLBACK")
                if pool is self._readers:
                    pool.append(db)
                else:  # the store was closed meanwhile
                    db.close()

    def empty_wal(self, db: Connection, timeout: float) -> bool:
        """Move the WAL into the file. Returns False if a reader stood in the way for too long."""
        with _waiting(db, timeout):
            return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get[0]

    @property
    def is_open(self) -> bool:
        return self._writer is not None and self._in_place()

    def give_way(self) -> None:
        """Let a waiting write go first, between the steps of long work. Locks are not fair."""
        if self.waiting:
            time.sleep(0.001)

    def size(self) -> int:
        return store_size(self.path)

    def set_aside(self) -> str:
        """Rename the file, so that the next use starts an empty store. Returns its new name."""
        with self._my_turn(), self._named_errors():
            self._claim()
            self.close()
            aside = f"{self.path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"
            for suffix in _SUFFIXES:
                with suppress(FileNotFoundError):
                    os.rename(f"{self.path}{suffix}", aside + suffix)
            return aside

    def close(self) -> None:
        with self._my_turn():
            readers, self._readers = self._readers, []
            while readers:
                readers.pop().close()
            if self._writer:
                self._writer.close()
                self._writer = None

    def _begin(self, db: Connection) -> None:
        """Begin a write. Those that queued behind a wait for another program do not wait again."""
        again = time.monotonic() - self._locked_out < _LOCKED
        try:
            with _waiting(db, 0) if again else nullcontext():
                db.execute("BEGIN IMMEDIATE")
        except apsw.BusyError:
            self._locked_out = time.monotonic()
            raise

    @contextmanager
    def _my_turn(self) -> Iterator[None]:
        self.waiting.add(threading.get_ident())
        with self._turn:
            self.waiting.discard(threading.get_ident())
            yield

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except (apsw.Error, zstd.ZstdError) as error:
            cause = _CAUSES.get(type(error), StoreDamaged)
            raise cause(f"{self.path}: {error}") from None
        except OSError as error:
            if isinstance(error, TimeoutError):  # our own DeadlineExceeded is one
                raise
            cause = StoreFull if error.errno == errno.ENOSPC else StoreError
            raise cause(f"{self.path}: {error.strerror}") from None

    def _claim(self) -> None:
        if self._refusal:
            raise StoreUnwritable(self._refusal)
        if not self._sole_writer.is_locked:
            try:
                self._sole_writer.acquire(timeout=2, poll_interval=0.01)
            except filelock.Timeout:
                raise StoreError(f"{self.path} is held by another index worker") from None

    def _open(self) -> Connection:
        if self._writer:
            self._check_in_place()
            return self._writer
        self._claim()
        if not file_size(self.path):
            self._create()
        self._recognise()
        db = self._connect(apsw.SQLITE_OPEN_READWRITE)
        try:
            self._check_format(db.pragma("user_version"))  # the WAL can be ahead of the header
            db.execute(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
                "PRAGMA wal_autocheckpoint = 4000;"
                f"PRAGMA journal_size_limit = {_WAL_LIMIT // 2}; SELECT 1 FROM projects LIMIT 1;"
            ).fetchall()
            if db.pragma("user_version") < migrations.FORMAT:
                migrations.migrate(db)
                self.empty_wal(db, timeout=0.2)  # so that the header tells an older release
            for suffix in _SUFFIXES:
                system.make_private(Path(f"{self.path}{suffix}"))
        except BaseException:
            db.close()
            raise
        self._inode, self._writer = self.path.stat().st_ino, db
        return db

    def _create(self) -> None:
        """Make an empty store. It is built aside and moved in, so it is never half there."""
        draft = self.folder.path / "new.db"
        draft.unlink(missing_ok=True)
        with closing(Connection(str(draft))) as db:
            db.execute(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; BEGIN;"
                f"PRAGMA application_id = {schema.APPLICATION_ID};"
                f"PRAGMA user_version = {migrations.FORMAT};"
                + "".join((schema.RECORDS | schema.INDEX).values())
                + "COMMIT;"
            ).fetchall()
        for suffix in _SUFFIXES[1:]:
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        draft.replace(self.path)

    def _recognise(self) -> None:
        """Raise unless the header is ours. SQLite might write to a file merely by opening it."""
        with self.path.open("rb") as file:
            header = file.read(100)
        if not header.startswith(b"SQLite format 3\0"):
            raise StoreDamaged(f"{self.path} is damaged or not a database")
        if int.from_bytes(header[68:72]) != schema.APPLICATION_ID:
            raise ForeignStore(f"{self.path} is another program's database; choose another dbPath")
        self._check_format(int.from_bytes(header[60:64]))

    def _check_format(self, found: int) -> None:
        if not 1 <= found <= migrations.FORMAT:
            raise NewerStore(f"{self.path} has store format {found}; upgrade ctxkeep to open it")

    def _connect(self, flags: int) -> Connection:
        db = Connection(str(self.path), flags)
        db.set_busy_timeout(int(_LOCKED * 1000))
        db.execute("PRAGMA temp_store = MEMORY")  # no stored text in the system's temporary folder
        return db

    def _in_place(self) -> bool:
        try:
            return self.path.stat().st_ino == self._inode
        except OSError:
            return False

    def _check_in_place(self) -> None:
        if not self._in_place():
            self.close()
            raise StoreError(f"{self.path} was removed or replaced while in use")


@contextmanager
def _waiting(db: Connection, seconds: float) -> Iterator[None]:
    """Wait this long for a lock, in the place of the usual time."""
    db.set_busy_timeout(int(seconds * 1000))
    try:
        yield
    finally:
        db.set_busy_timeout(int(_LOCKED * 1000))


def _end(db: Connection, how: Literal["COMMIT", "ROLLBACK"]) -> None:
    if db.in_transaction:
        db.execute(how)
