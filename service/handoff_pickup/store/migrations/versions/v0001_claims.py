"""Add working trees and their claims."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "pickup_trees",
        sa.Column("tree", sa.Text, primary_key=True),
        sa.Column("fence", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "pickup_claims",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("tree", sa.Text, nullable=False),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("fence", sa.BigInteger, nullable=False),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("confirmed_by", sa.Text),
        sa.Column("state_id", sa.Text, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_digest", sa.Text, nullable=False),
        sa.Column("ttl_seconds", sa.Integer, nullable=False),
        sa.Column("taken_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.Column("ended_at", sa.BigInteger),
        sa.Column("ended_as", sa.Text),
    )
    op.create_index("pickup_claims_fence", "pickup_claims", ["tree", "fence"], unique=True)
    op.create_index("pickup_claims_retry", "pickup_claims", ["tree", "idempotency_key"], unique=True)
    held = sa.text("ended_at IS NULL")
    op.create_index(
        "pickup_claims_one_holder",
        "pickup_claims",
        ["tree"],
        unique=True,
        sqlite_where=held,
        postgresql_where=held,
    )
