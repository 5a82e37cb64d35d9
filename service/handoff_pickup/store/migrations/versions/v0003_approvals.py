"""Add approvals, and for each claim its handoff and its outcome."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("pickup_claims", sa.Column("handoff", sa.Text))
    op.add_column("pickup_claims", sa.Column("outcome", sa.Text))
    op.create_index("pickup_claims_handoff", "pickup_claims", ["tree", "handoff", "fence"])
    op.create_index("pickup_claims_age", "pickup_claims", ["taken_at"])
    op.create_table(
        "pickup_approvals",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("tree", sa.Text, nullable=False),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("handoff_file", sa.Text, nullable=False),
        sa.Column("state_id", sa.Text, nullable=False),
        sa.Column("approved_by", sa.Text, nullable=False),
        sa.Column("approved_at", sa.BigInteger, nullable=False),
        sa.Column("ended_at", sa.BigInteger),
        sa.Column("ended_as", sa.Text),
    )
    is_open = sa.text("ended_at IS NULL")
    op.create_index(
        "pickup_approvals_open", "pickup_approvals", ["tree"], sqlite_where=is_open, postgresql_where=is_open
    )
