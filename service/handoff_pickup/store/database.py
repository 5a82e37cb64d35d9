"""Connect to the database and migrate it. Report any failure as `store_unavailable`."""

import mmap
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, Protocol

import sqlalchemy as sa
import structlog
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings, SettingsError
from handoff_pickup.store.sqlite import SqliteBackend

WAIT_SECONDS = 5
SHORT_WAIT_SECONDS = 0.1  # for a lock, once the store is known to be failing

_VERSION_TABLE = "pickup_version"
_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its context in module globals
_DATABASE_ERRORS = (sa.exc.SQLAlchemyError, sqlite3.Error, CommandError, OSError)

# One byte of shared memory, made before the workers fork, so that all know at once of one worker's failure.
_IS_FAILING = mmap.mmap(-1, 1)


class Backend(Protocol):
    """Cover what differs between SQLite and PostgreSQL."""

    engine: sa.Engine
    now: sa.ColumnElement[int]  # the database's clock, in milliseconds since 1970

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """Build an insert that offers `on_conflict_do_update`."""

    def open(self, wait_seconds: float) -> None:
        """Make the database ready for connections, if that is Pickup's job. Allow a second call."""

    def close(self) -> None:
        """Let go of what `open` holds."""

    def check_in_place(self) -> None:
        """Raise if the database that was opened has been taken away."""

    def limit_lock_wait(self, connection: sa.Connection, seconds: float) -> None:
        """Set how long statements wait for a lock. Call it first in each use of a connection."""

    def begin_write(self, connection: sa.Connection) -> None:
        """Start a transaction that is durable once committed."""

    def lock_for_migration(self, connection: sa.Connection) -> None:
        """Keep other processes from migrating until this transaction ends."""

    def lock_folder(self, connection: sa.Connection, inode: str) -> None:
        """Make the claimants of one folder take turns, whatever name each knows it by."""

    def needs_reopening(self, error: Exception) -> bool:
        """Tell whether the error puts the schema in doubt. A lock or a full disk does not."""

    def is_short_of_space(self) -> bool:
        """Tell whether the disk is known to be nearly full."""


class Database:
    def __init__(self, settings: Settings) -> None:
        """Connect to nothing yet, so that a server starts while its database is down."""
        self.backend = _choose_backend(settings)
        self._is_open = False  # and its schema is known to be current
        self._opening_lock = threading.Lock()
        self._opening_failed_at = float("-inf")

    def close(self) -> None:
        self._is_open = False
        self.backend.engine.dispose()
        self.backend.close()

    @property
    def is_failing(self) -> bool:
        """Tell whether the database has failed in any worker since the last `mark_working`."""
        return bool(_IS_FAILING[0])

    def mark_working(self) -> None:
        _IS_FAILING[0] = False

    def rows(
        self, query: sa.Executable, connection: sa.Connection | None = None, **values: object
    ) -> list[sa.Row[Any]]:
        """Run a query, within the transaction of `connection` if one is given."""
        with nullcontext(connection) if connection else self.reading() as reader:
            return list(reader.execute(query, values))

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        wait_seconds = self._wait_seconds(fail_fast=True)
        with self._available(wait_seconds), self._connect(wait_seconds) as connection:
            yield connection

    @contextmanager
    def writing(self, *, fail_fast: bool = False) -> Iterator[sa.Connection]:
        """Run one transaction, which is durable once the block is left.

        With `fail_fast`, wait only briefly for a lock while the store is known to be failing.
        """
        wait_seconds = self._wait_seconds(fail_fast=fail_fast)
        with self._available(wait_seconds), self._transaction(wait_seconds) as connection:
            yield connection

    def _wait_seconds(self, *, fail_fast: bool) -> float:
        return SHORT_WAIT_SECONDS if fail_fast and self.is_failing else WAIT_SECONDS

    @contextmanager
    def _connect(self, wait_seconds: float) -> Iterator[sa.Connection]:
        with self.backend.engine.connect() as connection:
            self.backend.limit_lock_wait(connection, wait_seconds)
            yield connection

    @contextmanager
    def _transaction(self, wait_seconds: float) -> Iterator[sa.Connection]:
        with self._connect(wait_seconds) as connection:
            self.backend.begin_write(connection)
            yield connection
            self.backend.check_in_place()  # the wait for the lock may have been long
            connection.commit()

    @contextmanager
    def _available(self, wait_seconds: float) -> Iterator[None]:
        """Open the database if need be, and turn its errors into `store_unavailable`."""
        try:
            self.backend.check_in_place()
            if not self._is_open:
                self._open_in_turn(wait_seconds)
            yield
        except _DATABASE_ERRORS as error:
            _IS_FAILING[0] = True
            if self.backend.needs_reopening(error):
                self._is_open = False
            cause = str(getattr(error, "orig", None) or error).split("\n")[0]
            structlog.get_logger().error("claim store unavailable", cause=cause)
            raise _unavailable() from None

    def _open_in_turn(self, wait_seconds: float) -> None:
        """Let one thread open the database. Those that waited for it share its success or its failure."""
        asked_at = time.monotonic()
        if not self._opening_lock.acquire(timeout=wait_seconds):
            raise TimeoutError("another request is still opening the database")
        try:
            if self._is_open:
                return
            if self._opening_failed_at > asked_at:
                raise _unavailable()
            self._open(wait_seconds)
        except _DATABASE_ERRORS:
            self._opening_failed_at = time.monotonic()
            raise
        finally:
            self._opening_lock.release()

    def _open(self, wait_seconds: float) -> None:
        self.backend.engine.dispose()  # the old connections may be what failed
        self.backend.open(wait_seconds)
        with self._connect(wait_seconds) as connection:
            is_current = _is_current(connection)
        if not is_current:
            with self._transaction(wait_seconds) as connection:
                self.backend.lock_for_migration(connection)
                _upgrade(connection)
        self._is_open = True


def _unavailable() -> Problem:
    return Problem("store_unavailable", "The claim store is down or full. The server's log has the cause.")


def _choose_backend(settings: Settings) -> Backend:
    default = sa.URL.create("sqlite", database=os.path.join(settings.state_dir or "", "claims.sqlite"))
    try:
        if not settings.database_url or settings.database_url.startswith("sqlite"):
            return SqliteBackend(sa.make_url(settings.database_url or default))
        from handoff_pickup.store.postgres import PostgresBackend  # its driver is optional

        return PostgresBackend(settings.database_url, WAIT_SECONDS)
    except ImportError:
        message = "PICKUP_DATABASE_URL needs a driver: install with the extra [postgres]."
        raise SettingsError(message) from None
    except (sa.exc.ArgumentError, ValueError):
        raise SettingsError("PICKUP_DATABASE_URL is not a valid URL.") from None


def _is_current(connection: sa.Connection) -> bool:
    """Tell whether the schema is the newest. This only reads, so it waits for no writer."""
    context = MigrationContext.configure(connection, opts={"version_table": _VERSION_TABLE})
    return context.get_current_revision() == _newest_revision()


def _upgrade(connection: sa.Connection) -> None:
    """Run the scripts in `migrations/versions`, in a transaction that holds the migration lock."""
    config = _alembic_config()
    config.attributes.update(connection=connection, version_table=_VERSION_TABLE)
    with _ALEMBIC_LOCK:
        command.upgrade(config, "head")


@cache
def _newest_revision() -> str | None:
    return ScriptDirectory.from_config(_alembic_config()).get_current_head()


def _alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", "handoff_pickup.store:migrations")
    return config
