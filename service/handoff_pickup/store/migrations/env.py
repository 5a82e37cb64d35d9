"""Run the migrations for Alembic, on a connection of `database.py` that holds the migration lock."""

from alembic import context

given = context.config.attributes
context.configure(
    connection=given["connection"], version_table=given["version_table"], transactional_ddl=True
)
with context.begin_transaction():
    context.run_migrations()
