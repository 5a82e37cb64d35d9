"""Alembic's entry point. `Database` hands it a connection that already holds the migration lock."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="pickup_version", transactional_ddl=True
)
with context.begin_transaction():
    context.run_migrations()
