"""A claim, and the request for one."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from service.errors import Problem

ClaimStatus = Literal["active", "expired", "released", "freed"]  # freed: by an operator

DEFAULT_TTL_SECONDS = 900
LONGEST_TTL_SECONDS = 86_400


@dataclass(frozen=True)
class ClaimRequest:
    holder: str
    state_id: str
    ttl_seconds: int = DEFAULT_TTL_SECONDS
    confirmed_by: str | None = None
    idempotency_key: str | None = None


@dataclass(frozen=True)
class Claim:
    id: str
    tree: str
    workspace: str
    fence: int
    holder: str
    confirmed_by: str | None
    state_id: str
    status: ClaimStatus
    taken_at: datetime
    expires_at: datetime
    ended_at: datetime | None


def claimed(claim: Claim) -> Problem:
    """The refusal for anyone else who tries to claim the same tree."""
    until = claim.expires_at.isoformat(timespec="seconds")
    detail = f"{claim.holder} holds `{claim.tree}` until {until}."
    return Problem("workspace_claimed", detail, holder=claim.holder, fence=claim.fence, expires_at=until)
