"""Add the records of the states that handoffs were written in."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "pickup_records",
        sa.Column("workspace", sa.Text, primary_key=True),
        sa.Column("handoff", sa.Text, primary_key=True),
        sa.Column("written_ns", sa.BigInteger, nullable=False),
        sa.Column("stored_at", sa.BigInteger, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
    )
    op.create_index("pickup_records_handoff", "pickup_records", ["handoff"])
    op.create_index("pickup_records_age", "pickup_records", ["stored_at"])
