"""What differs between SQLite and PostgreSQL. `sqlite.py` and `postgres.py` each provide it."""

from typing import Protocol

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite


class Backend(Protocol):
    engine: sa.Engine
    now: sa.ColumnElement[int]  # the database's clock, in milliseconds since 1970

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that offers `on_conflict_do_update`."""

    def open(self, wait_seconds: float) -> None:
        """Makes the database ready for connections, if that is Pickup's job. It may be called again."""

    def close(self) -> None:
        """Lets go of what `open` holds."""

    def check_in_place(self) -> None:
        """Raises if the database that was opened has been taken away."""

    def limit_lock_wait(self, connection: sa.Connection, seconds: float) -> None:
        """Comes first in each use of a connection, and sets how long its statements wait for a lock."""

    def begin_write(self, connection: sa.Connection) -> None:
        """Starts a transaction that is durable once committed."""

    def lock_for_migration(self, connection: sa.Connection) -> None:
        """Keeps other processes from migrating until this transaction ends."""

    def lock_folder(self, connection: sa.Connection, inode: str) -> None:
        """Make the claimants of one folder take turns, whatever name each knows it by."""

    def needs_reopening(self, error: Exception) -> bool:
        """True if the error puts the schema in doubt. A lock or a full disk does not."""

    def is_short_of_space(self) -> bool:
        """True if the disk is known to be nearly full."""
