"""Link each claim to its handoffs by digest, and each working tree to its folder."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# An open approval knew of the tree's latest claim, if that had ended by then. See `attempts_so_far`.
_NOTE_WHAT_APPROVERS_SAW = """
UPDATE pickup_approvals SET attempts = (
    SELECT CAST(c.fence AS TEXT) || ' ' || COALESCE(c.outcome, '')
    FROM pickup_trees t JOIN pickup_claims c ON c.tree = t.tree AND c.fence = t.fence
    WHERE t.tree = pickup_approvals.tree
    AND COALESCE(c.ended_at, c.expires_at) <= pickup_approvals.approved_at
) WHERE ended_at IS NULL
"""


def upgrade() -> None:
    op.add_column("pickup_trees", sa.Column("inode", sa.Text))
    op.add_column("pickup_trees", sa.Column("stamps", sa.Text))
    op.create_index("pickup_trees_inode", "pickup_trees", ["inode"])
    for name in ("identity", "attempts", "found"):
        op.add_column("pickup_claims", sa.Column(name, sa.Text))
    op.add_column("pickup_claims", sa.Column("is_settled", sa.Boolean))
    op.create_index("pickup_claims_identity", "pickup_claims", ["tree", "identity", "fence"])
    op.create_index("pickup_claims_workspace", "pickup_claims", ["tree", "workspace", "fence"])
    op.create_table(
        "pickup_left_handoffs",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("claim", sa.Text, primary_key=True),
    )
    op.add_column("pickup_approvals", sa.Column("attempts", sa.Text))
    op.execute(_NOTE_WHAT_APPROVERS_SAW)
