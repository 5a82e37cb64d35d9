"""Add dismissals. Let a claim keep its note, its task and how far that task had come."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("note", "task", "steps", "work", "head"):
        op.add_column("pickup_claims", sa.Column(name, sa.Text))
    op.create_index("pickup_claims_steps", "pickup_claims", ["tree", "steps", "fence"])
    op.add_column("pickup_approvals", sa.Column("task", sa.Text))
    op.create_index("pickup_approvals_age", "pickup_approvals", ["approved_at"])
    op.create_table(
        "pickup_dismissals",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("tree", sa.Text, nullable=False),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("task", sa.Text, nullable=False),
        sa.Column("handoff_keys", sa.Text, nullable=False),
        sa.Column("dismissed_by", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("dismissed_at", sa.BigInteger, nullable=False),
        sa.Column("ended_at", sa.BigInteger),
        sa.Column("ended_as", sa.Text),
    )
    op.create_index("pickup_dismissals_tree", "pickup_dismissals", ["tree"])
    op.create_index("pickup_dismissals_workspace", "pickup_dismissals", ["workspace"])
