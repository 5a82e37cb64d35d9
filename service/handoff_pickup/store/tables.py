"""The schema as it is now. The scripts in `migrations/` create it. Times are milliseconds since 1970."""

from urllib.parse import quote

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, MetaData, Table, Text, text

metadata = MetaData()

# One row for each working tree that was ever claimed. A claimant locks the row, so claimants take turns.
# `fence` is the number of the tree's latest claim. The row is never deleted, so no number is used twice.
trees = Table(
    "pickup_trees",
    metadata,
    Column("tree", Text, primary_key=True),
    Column("fence", BigInteger, nullable=False),
    Column("inode", Text),  # this and the next hold a `Folder`
    Column("stamps", Text),
    Index("pickup_trees_inode", "inode"),
)

claims = Table(
    "pickup_claims",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tree", Text, nullable=False),
    Column("workspace", Text, nullable=False),
    Column("fence", BigInteger, nullable=False),
    Column("holder", Text, nullable=False),
    Column("confirmed_by", Text),
    Column("state_id", Text, nullable=False),
    Column("idempotency_key", Text),
    Column("request_digest", Text, nullable=False),
    Column("ttl_seconds", Integer, nullable=False),
    Column("taken_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
    Column("ended_at", BigInteger),
    Column("ended_as", Text),
    Column("handoff", Text),  # a digest of its workspace and text; null for a first agent and before 0003
    Column("outcome", Text),
    Column("identity", Text),  # a digest of its workspace and `Handoff.identity`
    Column("attempts", Text),  # `attempts_so_far` when it was taken
    Column("found", Text),  # `Takeover.found` as JSON, until it is settled and another is taken
    Column("is_settled", Boolean),  # true once the handoffs that it left are noted, and null before
    Index("pickup_claims_identity", "tree", "identity", "fence"),
    Index("pickup_claims_workspace", "tree", "workspace", "fence"),
    Index("pickup_claims_handoff", "tree", "handoff", "fence"),
    Index("pickup_claims_age", "taken_at"),
    Index("pickup_claims_fence", "tree", "fence", unique=True),
    Index("pickup_claims_retry", "tree", "idempotency_key", unique=True),
    Index(
        "pickup_claims_one_holder",
        "tree",
        unique=True,
        sqlite_where=text("ended_at IS NULL"),
        postgresql_where=text("ended_at IS NULL"),
    ),
)

# The handoffs that were written under a claim. Each has a row for its text and one for its identity.
left_handoffs = Table(
    "pickup_left_handoffs",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("claim", Text, primary_key=True),
)

approvals = Table(
    "pickup_approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tree", Text, nullable=False),
    Column("workspace", Text, nullable=False),
    Column("handoff_file", Text, nullable=False),
    Column("state_id", Text, nullable=False),
    Column("approved_by", Text, nullable=False),
    Column("approved_at", BigInteger, nullable=False),
    Column("ended_at", BigInteger),
    Column("ended_as", Text),
    Column("attempts", Text),  # `attempts_so_far` when it was given
    Index(
        "pickup_approvals_open",
        "tree",
        sqlite_where=text("ended_at IS NULL"),
        postgresql_where=text("ended_at IS NULL"),
    ),
)

records = Table(
    "pickup_records",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("handoff", Text, primary_key=True),  # a digest of its text
    Column("identity", Text),  # `Handoff.identity`, which a correction of the text keeps
    Column("written_ns", BigInteger, nullable=False),  # in nanoseconds, as the file system has it
    Column("stored_at", BigInteger, nullable=False),
    Column("state", Text, nullable=False),  # the record as JSON, or empty if only the time is known
    Index("pickup_records_handoff", "handoff"),
    Index("pickup_records_age", "stored_at"),
)


def stored_name(name: str) -> str:
    """A folder's name as it is stored. The name need not be UTF-8, but a database's text must be."""
    return quote(name, errors="surrogateescape")
