"""Claims and approvals, and the requests for them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from service.errors import Problem

ClaimStatus = Literal["active", "expired", "released", "freed"]  # freed: by an operator
Outcome = Literal["done", "failed"]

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
    handoff: str | None = None  # the `handoff_key` of the handoff that it took over
    outcome: Outcome | None = None


@dataclass(frozen=True)
class ApprovalRequest:
    state_id: str
    approved_by: str


@dataclass(frozen=True)
class Approval:
    id: str
    tree: str
    workspace: str
    handoff_file: str
    state_id: str
    approved_by: str
    approved_at: datetime


@dataclass(frozen=True)
class Activity:
    """What the store knows about a working tree that bears on a verdict."""

    latest_claim: Claim | None = None
    approvals: tuple[Approval, ...] = ()  # those that have not ended, oldest first

    @property
    def active_claim(self) -> Claim | None:
        return self.latest_claim if self.latest_claim and self.latest_claim.status == "active" else None


NO_ACTIVITY = Activity()


@dataclass(frozen=True)
class AttemptedHandoff:
    """What finds the claims that bear on one handoff."""

    key: str
    workspace: str
    written_ms: int | None  # None for uploaded text


@dataclass(frozen=True)
class HistoryPosition:
    """A claim's place in the whole fleet's history."""

    taken_at_ms: int
    tree: str
    fence: int


def claimed(claim: Claim) -> Problem:
    """The refusal for anyone else who tries to claim the same tree."""
    until = claim.expires_at.isoformat(timespec="seconds")
    detail = f"{claim.holder} holds `{claim.tree}` until {until}."
    detail += " If its id is lost, retry with the same Idempotency-Key, or free it with `pickup release`."
    return Problem("workspace_claimed", detail, holder=claim.holder, fence=claim.fence, expires_at=until)
