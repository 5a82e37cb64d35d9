"""Note what tells that an approval of uploaded text, or a dismissal, has lapsed."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("pickup_approvals", sa.Column("workspace_state", sa.Text))
    op.add_column("pickup_dismissals", sa.Column("branch", sa.Text))
