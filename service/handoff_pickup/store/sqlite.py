"""The store in one SQLite file, which is the default."""

import os
import shutil
import sqlite3
import time
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from handoff_pickup.settings import SettingsError
from handoff_pickup.store.sqlite_files import DatabaseFiles, FilesLost, joining_other_workers

_OLDEST_VERSION = (3, 24)  # the first with ON CONFLICT
_SPARE_BYTES = 1024 * 1024
_RETRY_SECONDS = 0.01
# After these errors the file and its schema are as they were.
_PASSING_ERRORS = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CONSTRAINT")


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
        with joining_other_workers(self._file):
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
        """In this mode, which the file remembers, a writer does not block readers.

        Changing the mode needs a lock, and SQLite does not always wait for that one, so this retries.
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
        """The write lock, which the transaction already holds, covers the whole file."""

    def lock_folder(self, connection: sa.Connection, inode: str) -> None:
        """Do nothing, as writers take turns already."""

    def needs_reopening(self, error: Exception) -> bool:
        return not _error_name(error).startswith(_PASSING_ERRORS)

    def is_short_of_space(self) -> bool:
        try:
            return shutil.disk_usage(self._file).free < _SPARE_BYTES
        except OSError:
            return True


def _error_name(error: Exception) -> str:
    """Such as `SQLITE_BUSY_RECOVERY`. Empty for an error that did not come from SQLite."""
    driver_error = getattr(error, "orig", error)
    return getattr(driver_error, "sqlite_errorname", "")
