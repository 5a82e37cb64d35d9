"""Keep the store in one SQLite file, which is the default."""

import fcntl
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from handoff_pickup.settings import SettingsError

_OLDEST_VERSION = (3, 24)  # the first with ON CONFLICT
_SPARE_BYTES = 1024 * 1024
_RETRY_SECONDS = 0.01
# After these errors the file and its schema are as they were.
_TRANSIENT_ERRORS = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CONSTRAINT")

# Bytes of the workers' note, which serve as locks. The kernel frees a worker's locks when it dies.
_TURN_BYTE = 0
_IN_USE_BYTE = 1

_workers_note: IO[bytes] | None = None  # a file in which the workers note which database files they have open

FileId = tuple[int, int] | None  # device and inode, or None for a missing file


class SqliteBackend:
    now: sa.ColumnElement[int] = sa.literal_column(
        "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)", sa.BigInteger
    )

    def __init__(self, url: sa.URL) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_VERSION:
            raise SettingsError(
                f"Pickup needs SQLite {'.'.join(map(str, _OLDEST_VERSION))} or newer, and this Python has "
                f"{sqlite3.sqlite_version}. Use another Python, or PostgreSQL through PICKUP_DATABASE_URL."
            )
        self._file = url.database or ""
        self._files: DatabaseFiles | None = None
        # SQLite deletes the log when the last connection closes. This one stays open, so that it does not.
        self._anchor: sa.PoolProxiedConnection | None = None
        self.engine = sa.create_engine(
            url,
            connect_args={"isolation_level": None},  # the driver starts no transaction by itself
            pool_size=4,
            max_overflow=-1,
            pool_use_lifo=True,
        )

    def insert(self, table: sa.Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def open(self, wait_seconds: float) -> None:
        if self._files:
            return
        with _joining_other_workers(self._file):
            self._create(wait_seconds)
            self._anchor = self.engine.raw_connection()
            self._anchor.execute("PRAGMA schema_version").close()  # the first read opens the log
            self._files = DatabaseFiles(self._file)

    def close(self) -> None:
        if self._anchor:
            self._anchor.invalidate()
        self._anchor = self._files = None

    def check_in_place(self) -> None:
        if self._files is None or self._files.are_in_place():
            return
        if self._anchor and self._files.is_database_left_without_log():
            # The deleted log is still open here. This saves its claims into the database, for the restart.
            self._anchor.execute("PRAGMA wal_checkpoint").close()
        raise FilesLost(self._file)

    def _create(self, wait_seconds: float) -> None:
        os.makedirs(os.path.dirname(self._file) or ".", exist_ok=True)
        # An existing file is left alone: opening and closing it would drop this process's locks on it.
        if not os.path.exists(self._file):
            Path(self._file).touch(0o600)  # it holds claim ids, which are secrets
        self._use_write_ahead_log(wait_seconds)

    def _use_write_ahead_log(self, wait_seconds: float) -> None:
        """Switch the file to the mode in which a writer does not block readers.

        That needs a lock, and SQLite does not always wait for this one, so retry.
        """
        deadline = time.monotonic() + wait_seconds
        with self.engine.connect() as connection:
            self.limit_lock_wait(connection, wait_seconds)
            while True:
                try:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL").close()
                    return
                except sa.exc.OperationalError as error:
                    if not _error_name(error).startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                        raise
                time.sleep(_RETRY_SECONDS)

    def limit_lock_wait(self, connection: sa.Connection, seconds: float) -> None:
        if connection.info.get("lock_wait") != seconds:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={round(seconds * 1000)}").close()
            connection.info["lock_wait"] = seconds

    def begin_write(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("PRAGMA synchronous=FULL")
        # Takes the write lock now, because SQLite does not wait when it has to upgrade a read lock.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def lock_for_migration(self, connection: sa.Connection) -> None:
        """Do nothing, as the transaction's write lock covers the whole file."""

    def lock_folder(self, connection: sa.Connection, inode: str) -> None:
        """Do nothing, as writers take turns already."""

    def needs_reopening(self, error: Exception) -> bool:
        return not _error_name(error).startswith(_TRANSIENT_ERRORS)

    def is_short_of_space(self) -> bool:
        try:
            return shutil.disk_usage(self._file).free < _SPARE_BYTES
        except OSError:
            return True


def _error_name(error: Exception) -> str:
    """Return a name such as `SQLITE_BUSY_RECOVERY`, or an empty one if the error is not SQLite's."""
    driver_error = getattr(error, "orig", error)
    return getattr(driver_error, "sqlite_errorname", "")


class FilesLost(OSError):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"{path}, or its -wal or -shm file, was deleted or replaced while in use. "
            "Put it back, or restart the server."
        )


class DatabaseFiles:
    """Notice when the database's files are deleted or replaced while they are in use.

    SQLite does not. Old connections go on with the old files and new ones make their own, so two workers
    would each give out the same claim.
    """

    def __init__(self, path: str) -> None:
        target = os.path.realpath(path)
        self._path, self._log, self._log_index = path, f"{target}-wal", f"{target}-shm"
        self.ids = self._ids_now()

    def _ids_now(self) -> tuple[FileId, FileId, FileId]:
        return _file_id(self._path), _file_id(self._log), _file_id(self._log_index)

    def are_in_place(self) -> bool:
        return self._ids_now() == self.ids

    def is_database_left_without_log(self) -> bool:
        database, log, _ = self._ids_now()
        return database == self.ids[0] and log is None


def _file_id(path: str) -> FileId:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def share_with_workers() -> None:
    """Let a worker that opens the database late check its files against the others'. Call before forking."""
    global _workers_note
    _workers_note = tempfile.TemporaryFile()  # noqa: SIM115 - it stays open for as long as the server runs


@contextmanager
def _joining_other_workers(path: str) -> Iterator[None]:
    """Run the block that opens the database, unless another worker has other files open."""
    if _workers_note is None:
        yield
        return
    note = _workers_note.fileno()
    fcntl.lockf(note, fcntl.LOCK_EX, 1, _TURN_BYTE)
    try:
        if _is_used_by_another_worker(note) and os.pread(note, 1024, 0) != _note_about(path):
            raise FilesLost(path)
        yield
        os.ftruncate(note, 0)
        os.pwrite(note, _note_about(path), 0)
        fcntl.lockf(note, fcntl.LOCK_SH, 1, _IN_USE_BYTE)
    finally:
        fcntl.lockf(note, fcntl.LOCK_UN, 1, _TURN_BYTE)


def _note_about(path: str) -> bytes:
    return repr(DatabaseFiles(path).ids).encode()


def _is_used_by_another_worker(note: int) -> bool:
    try:
        fcntl.lockf(note, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _IN_USE_BYTE)
    except (BlockingIOError, PermissionError):
        return True
    fcntl.lockf(note, fcntl.LOCK_UN, 1, _IN_USE_BYTE)
    return False
