"""Turns the database's rows into values."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa

from handoff_pickup.store.model import Approval, Claim, ClaimStatus
from handoff_pickup.store.tables import claims


def name_of(stored: str) -> str:
    return unquote(stored, errors="surrogateescape")


def _time(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def select_claims(now: sa.ColumnElement[int]) -> sa.Select[Any]:
    """Select what `claim_of` needs. `now` is the database's clock."""
    return sa.select(*(column for column in claims.c if column is not claims.c.found), now.label("now"))


def claim_of(row: sa.Row[Any]) -> Claim:
    # An expired claim's row stays open until the next claim on its tree closes it.
    has_lapsed = row.ended_at is None and row.expires_at <= row.now
    status: ClaimStatus = row.ended_as or ("expired" if has_lapsed else "active")
    ended_at = row.expires_at if has_lapsed else row.ended_at
    return Claim(
        id=row.id,
        tree=name_of(row.tree),
        workspace=name_of(row.workspace),
        fence=row.fence,
        holder=row.holder,
        confirmed_by=row.confirmed_by,
        state_id=row.state_id,
        status=status,
        taken_at=_time(row.taken_at),
        expires_at=_time(row.expires_at),
        ended_at=None if ended_at is None else _time(ended_at),
        handoff=row.handoff,
        outcome=row.outcome,
        attempts=row.attempts,
        identity=row.identity,
        is_settled=bool(row.is_settled),
    )


def approval_of(row: sa.Row[Any]) -> Approval:
    return Approval(
        id=row.id,
        tree=name_of(row.tree),
        workspace=name_of(row.workspace),
        handoff_file=name_of(row.handoff_file),
        state_id=row.state_id,
        approved_by=row.approved_by,
        approved_at=_time(row.approved_at),
        attempts=row.attempts,
    )
