"""The engine for PostgreSQL, on which nothing waits for ever. Needs the extra [postgres]."""

import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa

T = TypeVar("T")


def postgres_engine(url: sa.URL, wait_seconds: int) -> sa.Engine:
    milliseconds = wait_seconds * 1000
    timeouts = f"-c statement_timeout={milliseconds} -c idle_in_transaction_session_timeout={milliseconds}"
    engine = sa.create_engine(
        url,
        connect_args={"connect_timeout": 3, "options": f"{timeouts} {url.query.get('options', '')}"},
        isolation_level="AUTOCOMMIT",  # a look-up is then one round trip
        pool_pre_ping=True,
        pool_size=4,
        max_overflow=6,
        pool_timeout=wait_seconds,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, options: Any) -> _Impatient:
        connection = _Impatient.connect(*arguments, **options)
        connection.patience_seconds = wait_seconds + 1
        return connection

    return engine


class _Impatient(psycopg.Connection[Any]):
    """A paused server enforces no `statement_timeout`, and its kernel still acknowledges every packet."""

    patience_seconds: float

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._until_deadline(gen), *arguments, **options)

    def _until_deadline(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """psycopg resumes `steps` several times a second, even while the socket is silent."""
        deadline, ready = time.monotonic() + self.patience_seconds, None
        while time.monotonic() < deadline:
            try:
                wanted = steps.send(ready)
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            ready = yield wanted
        self.close()
        raise psycopg.OperationalError("the server does not answer")
