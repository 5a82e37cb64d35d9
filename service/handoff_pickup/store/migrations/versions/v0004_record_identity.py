"""Let a record follow its handoff through a correction of the text."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("pickup_records", sa.Column("identity", sa.Text))
