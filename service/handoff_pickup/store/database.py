"""Hands out connections to a migrated database. Whatever goes wrong with them becomes `store_unavailable`."""

import mmap
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
import structlog
from alembic.util import CommandError

from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings, SettingsError
from handoff_pickup.store import migration
from handoff_pickup.store.backend import Backend
from handoff_pickup.store.sqlite import SqliteBackend
from handoff_pickup.store.sqlite_lookup import SqliteLookup

WAIT_SECONDS = 5
SHORT_WAIT_SECONDS = 0.1  # for a lock, once the store is known to be failing

_DATABASE_ERRORS = (sa.exc.SQLAlchemyError, sqlite3.Error, CommandError, OSError)

# One byte of shared memory, made before the workers fork, so that all know at once of one worker's failure.
_IS_FAILING = mmap.mmap(-1, 1)


class Database:
    def __init__(self, settings: Settings) -> None:
        """Connects to nothing yet, so that a server starts while its database is down."""
        self.backend = _choose_backend(settings)
        self._is_open = False  # and its schema is known to be current
        self._opening_lock = threading.Lock()
        self._opening_failed_at = float("-inf")
        self._lookups: dict[sa.Select[Any], SqliteLookup] = {}

    def close(self) -> None:
        self._is_open = False
        self._drop_connections()
        self.backend.close()

    def _drop_connections(self) -> None:
        self.backend.engine.dispose()
        for lookup in self._lookups.values():
            lookup.close()

    def prepare(self, query: sa.Select[Any]) -> None:
        """Makes `look_up` faster for this query, where the backend allows it. Call it at start-up."""
        if isinstance(self.backend, SqliteBackend):
            self._lookups[query] = SqliteLookup(self.backend.engine, query)

    def look_up(self, query: sa.Select[Any], key: str) -> Any:
        """The first row of a query whose one parameter is named `key`, or None."""
        if query in self._lookups and not self.is_failing:
            with self._available(WAIT_SECONDS):
                return self._lookups[query].first(key)
        with self.reading() as connection:
            return connection.execute(query, {"key": key}).first()

    @property
    def is_failing(self) -> bool:
        """True from any failure, in any worker, until `mark_working` is called."""
        return bool(_IS_FAILING[0])

    def mark_working(self) -> None:
        _IS_FAILING[0] = False

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        wait_seconds = self._wait_seconds(fail_fast=True)
        with self._available(wait_seconds), self._connect(wait_seconds) as connection:
            yield connection

    @contextmanager
    def writing(self, *, fail_fast: bool = False) -> Iterator[sa.Connection]:
        """One transaction, durable once the block is left.

        With `fail_fast`, it waits only briefly for a lock while the store is known to be failing.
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
        """Opens the database if need be, and turns its errors into `store_unavailable`."""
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
        """One thread opens the database. The threads that waited for it share its success or its failure."""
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
        self._drop_connections()  # they may be what failed
        self.backend.open(wait_seconds)
        with self._connect(wait_seconds) as connection:
            is_current = migration.is_current(connection)
        if not is_current:
            with self._transaction(wait_seconds) as connection:
                self.backend.lock_for_migration(connection)
                migration.upgrade(connection)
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
