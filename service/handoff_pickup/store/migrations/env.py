"""Alembic's entry point. `migration.upgrade` hands it a connection that already holds the migration lock."""

from alembic import context

given = context.config.attributes
context.configure(
    connection=given["connection"], version_table=given["version_table"], transactional_ddl=True
)
with context.begin_transaction():
    context.run_migrations()
