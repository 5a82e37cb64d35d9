"""Keep the store in PostgreSQL, set up so that nothing waits for ever. This needs the extra [postgres].

Nothing is set or prepared for longer than one transaction, because a pooler such as PgBouncer may give the
next transaction another connection to the server.
"""

import re
import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.dialects import postgresql

from handoff_pickup.errors import Problem

T = TypeVar("T")

_CONNECT_SECONDS = 3
_MIGRATION_LOCK = int.from_bytes(b"pickup")
_URL = re.compile(
    r"""
    (?P<start> [^:]+:// (?: [^:/]* (?: :[^@]* )? @ )? )  # with the user and the password
    (?P<hosts> [^/?]* )
    (?P<rest> .* )
    """,
    re.VERBOSE | re.DOTALL,
)


class PostgresBackend:
    now: sa.ColumnElement[int] = sa.literal_column(
        "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)", sa.BigInteger
    )

    def __init__(self, url: str, wait_seconds: int) -> None:
        self.engine = _engine(url, wait_seconds)
        self._longest_wait_ms = wait_seconds * 1000

    def insert(self, table: sa.Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def open(self, wait_seconds: float) -> None:
        """Do nothing, as the operator creates the database."""

    def close(self) -> None:
        """Do nothing, as `open` holds nothing."""

    def check_in_place(self) -> None:
        """Do nothing, as a replaced database shows itself by its missing tables."""

    def limit_lock_wait(self, connection: sa.Connection, seconds: float) -> None:
        """Begin a transaction, and set the limits for as long as it lasts. The pool rolls back a reader's."""
        connection.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL lock_timeout = {round(seconds * 1000)};"
            f"SET LOCAL statement_timeout = {self._longest_wait_ms};"
            f"SET LOCAL idle_in_transaction_session_timeout = {self._longest_wait_ms}"
        )

    def begin_write(self, connection: sa.Connection) -> None:
        """Do nothing, as `limit_lock_wait` has begun the transaction."""

    def lock_for_migration(self, connection: sa.Connection) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))

    def lock_folder(self, connection: sa.Connection, inode: str) -> None:
        key = sa.cast(int(inode) % 2**63, sa.BigInteger)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))

    def needs_reopening(self, error: Exception) -> bool:
        return isinstance(error, sa.exc.ProgrammingError)  # such as a missing table

    def is_short_of_space(self) -> bool:
        """Say no, as the server's disk cannot be seen from here."""
        return False


def _split_off_hosts(url: str) -> tuple[str, dict[str, Any]]:
    """Split a URL into the part for SQLAlchemy, and the host and port as libpq reads them.

    Only libpq knows `one:5432,two:5433` and `%2Frun%2Fpostgresql`. Only SQLAlchemy takes a "/" in a password.
    """
    parts = _URL.fullmatch(url)
    if not parts or not re.search("[,%]", parts["hosts"]):
        return url, {}
    try:
        return parts["start"] + parts["rest"], conninfo_to_dict(f"postgresql://{parts['hosts']}")
    except psycopg.ProgrammingError as error:
        raise ValueError("the hosts are not valid") from error


def _engine(url: str, wait_seconds: int) -> sa.Engine:
    url, hosts = _split_off_hosts(url)
    engine = sa.create_engine(
        url,
        connect_args={
            **hosts,
            "connect_timeout": _CONNECT_SECONDS,
            "client_encoding": "UTF8",  # otherwise the text of an SQL_ASCII database comes as bytes
            "prepare_threshold": None,
        },
        isolation_level="AUTOCOMMIT",  # the driver starts no transaction by itself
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

    @sa.event.listens_for(engine, "handle_error")
    def refuse_foreign_text(context: sa.engine.ExceptionContext) -> None:
        if isinstance(context.original_exception, psycopg.errors.UntranslatableCharacter):
            raise Problem(
                "invalid_request",
                "The encoding of the PostgreSQL database lacks a character of this request. "
                "Leave it out, or give Pickup a UTF8 database.",
            )

    return engine


class _ConnectionWithDeadline(psycopg.Connection[Any]):
    """Give up on a server that does not answer, such as one in a paused container.

    No other time-out covers that: the server enforces no `statement_timeout`, and its kernel still
    acknowledges every packet.
    """

    answer_seconds: float

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._until_deadline(gen), *arguments, **options)

    def _until_deadline(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """Check the clock whenever psycopg resumes `steps`, which it does even while the socket is silent."""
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
