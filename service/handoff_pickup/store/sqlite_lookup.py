"""A look-up that bypasses SQLAlchemy's pool and results, for the one query that every verdict makes.

It saves about an eighth of the time of an unchanged `/v1/pickup` answer. Without it, that answer has almost
no margin against its target of 0.01 times `git status` at 50,000 files. Keeping a SQLAlchemy connection
open saves about half as much. Every other query uses `Database.reading`.
"""

import threading
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa


class SqliteLookup:
    """Runs a query with one parameter on a driver connection that stays open."""

    def __init__(self, engine: sa.Engine, query: sa.Select[Any]) -> None:
        self._engine = engine
        self._sql = str(query.compile(engine))
        self._column_names = query.selected_columns.keys()
        self._connection: sa.PoolProxiedConnection | None = None
        self._lock = threading.Lock()

    def first(self, key: str) -> SimpleNamespace | None:
        """The first row, with its columns as attributes."""
        with self._lock:
            if self._connection is None:
                self._connection = self._engine.raw_connection()
            rows = self._connection.execute(self._sql, (key,)).fetchall()
        if not rows:
            return None
        return SimpleNamespace(**dict(zip(self._column_names, rows[0], strict=True)))

    def close(self) -> None:
        """The next look-up connects again."""
        with self._lock:
            if self._connection is not None:
                self._connection.invalidate()
            self._connection = None
