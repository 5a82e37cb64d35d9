"""Connections to SQLite or PostgreSQL. Whatever goes wrong with them becomes `store_unavailable`."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa
import structlog
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from service.errors import Problem
from service.files import signature
from service.settings import Settings, SettingsError

_WAIT_SECONDS = 5
_SPARE_BYTES = 1024 * 1024
_MIGRATION_LOCK = 0x7069636B7570  # "pickup"


class Database:
    def __init__(self, settings: Settings) -> None:
        """Connects to nothing yet, so that a server starts while its database is down."""
        default = sa.URL.create("sqlite", database=os.path.join(settings.state_dir or "", "claims.sqlite"))
        try:
            url = sa.make_url(settings.database_url or default)
            self._file = url.database if url.get_backend_name() == "sqlite" else None
            self._engine = _sqlite_engine(url) if self._file else _postgres_engine(url)
        except ImportError:
            raise SettingsError(
                "PICKUP_DATABASE_URL needs a driver: install with the extra [postgres]."
            ) from None
        except (sa.exc.ArgumentError, ValueError):
            raise SettingsError("PICKUP_DATABASE_URL is not a valid URL.") from None
        self.insert = sqlite.insert if self._file else postgresql.insert
        self.now = sa.literal_column(
            "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"
            if self._file
            else "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
            sa.BigInteger,
        )
        self._migrated: object = None  # which database the schema is known to be in
        self._migrating = threading.Lock()
        self._failed_at = 0.0
        self._look_up: Any = None
        self._looking_up = threading.Lock()

    def close(self) -> None:
        with self._looking_up:
            if self._look_up:
                self._look_up.invalidate()
            self._look_up = None
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._reporting(), self._engine.connect() as connection:
            yield connection

    def is_short_of_space(self) -> bool:
        try:
            return bool(self._file) and shutil.disk_usage(self._file or "").free < _SPARE_BYTES
        except OSError:
            return True

    def prepare(self, query: sa.Select[Any]) -> Callable[[str], Any]:
        """A look-up of one row by the parameter `key`, which every verdict makes.

        On SQLite it goes straight to one connection, since the pool and the result would cost ten times more.
        """
        sql, names = str(query.compile(self._engine)), query.selected_columns.keys()

        def from_postgres(key: str) -> Any:
            with self.reading() as connection:
                return connection.execute(query, {"key": key}).first()

        def from_sqlite(key: str) -> Any:
            with self._reporting(), self._looking_up:
                self._look_up = self._look_up or self._engine.raw_connection()
                rows = self._look_up.execute(sql, (key,)).fetchall()
            return SimpleNamespace(**dict(zip(names, rows[0], strict=True))) if rows else None

        return from_sqlite if self._file else from_postgres

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, durable once the block is left."""
        with self._reporting(), self._transaction() as connection:
            yield connection

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._engine.connect() as connection:
            if self._file:  # take the write lock first: SQLite does not wait to upgrade a read lock
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execution_options(isolation_level="READ COMMITTED")
            yield connection
            connection.commit()

    def _identity(self) -> object:
        # A connection would go on using a deleted file, and workers would disagree.
        return (signature(self._file) or ())[:2] if self._file else True

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            if not self._migrated or self._migrated != self._identity():
                self._migrate()
            yield
        except (
            sa.exc.SQLAlchemyError,
            sqlite3.Error,
            CommandError,
            OSError,
        ) as error:
            self._migrated, self._failed_at = None, time.monotonic()
            cause = str(getattr(error, "orig", None) or error).split("\n")[0]
            structlog.get_logger().error("claim store unavailable", cause=cause)
            raise _unavailable() from None

    def _migrate(self) -> None:
        asked_at = time.monotonic()
        with self._migrating:
            if self._migrated and self._migrated == self._identity():
                return
            if self._failed_at > asked_at:  # whoever we waited for has just found it down
                raise _unavailable()
            self.close()
            if self._file:
                os.makedirs(os.path.dirname(self._file) or ".", exist_ok=True)
                # The file holds claim ids, which are secrets. Closing a live one would drop SQLite's locks.
                if not os.path.exists(self._file):
                    Path(self._file).touch(0o600)
            config = Config()
            config.set_main_option("script_location", "service.store:migrations")
            with _ALEMBIC, self._transaction() as connection:
                if not self._file:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
            self._migrated = self._identity()


_ALEMBIC = threading.Lock()  # its context is global to the process


def _unavailable() -> Problem:
    return Problem("store_unavailable", "The claim store is down or full. The server's log has the cause.")


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url,
        connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None},
        pool_size=4,
        max_overflow=-1,
        pool_use_lifo=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode=WAL")
                break
            except sqlite3.OperationalError as error:  # this pragma does not wait for a lock by itself
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        connection.execute("PRAGMA synchronous=FULL")

    return engine


def _postgres_engine(url: sa.URL) -> sa.Engine:
    from service.store.postgres import postgres_engine  # the driver is optional

    return postgres_engine(url, _WAIT_SECONDS)
