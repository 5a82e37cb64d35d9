"""One workspace's row in the fleet: its verdict in short, or the error that stands in its place."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from service.verdict.model import Decision, DriftStatus, Holder, Impact, LastClaim, Reason, Verdict


@dataclass(frozen=True)
class RowError:
    code: str
    detail: str


@dataclass(frozen=True, eq=False)
class Row:
    """The defaults describe a workspace that has an error in place of a verdict."""

    workspace: str
    status: DriftStatus = "unverified"
    impact: Impact = "unknown"
    decision: Decision = "blocked"
    reasons: tuple[Reason, ...] = ()
    task: str | None = None
    path: str | None = None
    snapshot: str | None = None
    source_agent: str | None = None
    written_at: datetime | None = None
    created: datetime | None = None  # the handoff's own date, which only the board uses
    scanned_at: datetime | None = None
    state_id: str | None = None
    claimed_by: Holder | None = None
    approved_by: str | None = None
    last_claim: LastClaim | None = None
    error: RowError | None = None

    @property
    def age_seconds(self) -> int | None:
        if self.written_at is None:
            return None
        return max(int(time.time() - self.written_at.timestamp()), 0)


def row_of(name: str, verdict: Verdict) -> Row:
    seen, standing = verdict.seen, verdict.standing
    metadata = seen.handoff.metadata
    return Row(
        workspace=name,
        status=verdict.drift.status,
        impact=verdict.drift.impact,
        decision=verdict.decision,
        reasons=verdict.reasons,
        task=metadata.task or seen.handoff.title,
        path=seen.path,
        snapshot=metadata.snapshot,
        source_agent=metadata.source_agent,
        written_at=datetime.fromtimestamp(max(seen.written_ns or 0, 0) // 10**9, UTC),
        created=metadata.created,
        scanned_at=datetime.fromtimestamp(int(seen.scanned_at), UTC),
        state_id=verdict.state_id,
        claimed_by=standing.claimed_by,
        approved_by=standing.approved_by,
        last_claim=standing.last_claim,
    )
