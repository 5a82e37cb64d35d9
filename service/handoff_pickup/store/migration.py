"""Brings the schema up to date with the Alembic scripts in `migrations/versions`."""

import threading
from functools import cache

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

VERSION_TABLE = "pickup_version"

_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its context in module globals


def is_current(connection: sa.Connection) -> bool:
    """Only reads, so it does not wait for a writer."""
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    return context.get_current_revision() == _newest_revision()


def upgrade(connection: sa.Connection) -> None:
    """The connection must be in a transaction that holds the migration lock."""
    config = _config()
    config.attributes.update(connection=connection, version_table=VERSION_TABLE)
    with _ALEMBIC_LOCK:
        command.upgrade(config, "head")


@cache
def _newest_revision() -> str | None:
    return ScriptDirectory.from_config(_config()).get_current_head()


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "handoff_pickup.store:migrations")
    return config
