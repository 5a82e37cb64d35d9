"""The store in PostgreSQL, set up so that nothing waits for ever. Needs the extra [postgres]."""

import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

T = TypeVar("T")

_CONNECT_SECONDS = 3
_MIGRATION_LOCK = int.from_bytes(b"pickup")


class PostgresBackend:
    now: sa.ColumnElement[int] = sa.literal_column(
        "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)", sa.BigInteger
    )

    def __init__(self, url: sa.URL, wait_seconds: int) -> None:
        self.engine = _engine(url, wait_seconds)

    def insert(self, table: sa.Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def identity(self) -> str:
        """Always the same. A replaced database shows itself by its missing tables."""
        return "postgresql"

    def create(self, wait_seconds: float) -> None:
        """The operator creates the database."""

    def limit_lock_wait(self, connection: sa.Connection, seconds: float) -> None:
        if connection.info.get("lock_wait") != seconds:
            connection.exec_driver_sql(f"SET lock_timeout = {round(seconds * 1000)}")
            connection.commit()
            connection.info["lock_wait"] = seconds

    def begin_write(self, connection: sa.Connection) -> None:
        connection.execution_options(isolation_level="READ COMMITTED")

    def lock_for_migration(self, connection: sa.Connection) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))

    def needs_reopening(self, error: Exception) -> bool:
        return isinstance(error, sa.exc.ProgrammingError)  # such as a missing table

    def is_short_of_space(self) -> bool:
        """The server's disk cannot be seen from here."""
        return False


def _engine(url: sa.URL, wait_seconds: int) -> sa.Engine:
    milliseconds = wait_seconds * 1000
    timeouts = f"-c statement_timeout={milliseconds} -c idle_in_transaction_session_timeout={milliseconds}"
    server_options = f"{timeouts} {url.query.get('options', '')}"
    engine = sa.create_engine(
        url,
        connect_args={"connect_timeout": _CONNECT_SECONDS, "options": server_options},
        isolation_level="AUTOCOMMIT",  # a look-up is then one round trip
        pool_pre_ping=True,
        pool_size=4,
        max_overflow=6,
        pool_timeout=wait_seconds,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, options: Any) -> _ConnectionWithDeadline:
        connection = _ConnectionWithDeadline.connect(*arguments, **options)
        connection.answer_seconds = wait_seconds + 1  # a running server's own time-out comes first
        return connection

    return engine


class _ConnectionWithDeadline(psycopg.Connection[Any]):
    """Gives up on a server that does not answer, such as one in a paused container.

    No other time-out covers that: the server enforces no `statement_timeout`, and its kernel still
    acknowledges every packet.
    """

    answer_seconds: float

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._until_deadline(gen), *arguments, **options)

    def _until_deadline(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """psycopg resumes `steps` several times a second, even while the socket is silent."""
        deadline = time.monotonic() + self.answer_seconds
        ready = None
        while time.monotonic() < deadline:
            try:
                wanted = steps.send(ready)
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            ready = yield wanted
        self.close()
        raise psycopg.OperationalError("the server does not answer")
