"""A verdict for every workspace under the root. A broken or slow one spoils only its own row."""

import time
from bisect import bisect_right
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

import structlog

from service.errors import Problem
from service.facts.observation import Observation
from service.pickup.claims import someone_else
from service.pickup.looks import Looks
from service.store.model import Claim
from service.verdict.decision import judge
from service.verdict.model import Decision, DriftStatus, Holder, Impact, Options, Reason, Standing
from service.workspace.resolve import latest_of

if TYPE_CHECKING:
    from service.store.claims import Store

_SCANS_AT_ONCE = 8  # fewer than the Git processes allowed, so that single requests get through
_PATIENCE_SECONDS = 3.0
_OPTIONS = Options()


@dataclass(frozen=True)
class RowError:
    code: str
    detail: str


@dataclass(frozen=True)
class Row:
    workspace: str
    status: DriftStatus = "unverified"
    impact: Impact = "unknown"
    decision: Decision = "blocked"
    reasons: tuple[Reason, ...] = ()
    task: str | None = None
    snapshot: str | None = None
    written_at: datetime | None = None
    claimed_by: Holder | None = None
    error: RowError | None = None

    @property
    def age_seconds(self) -> int | None:
        return None if self.written_at is None else max(int(time.time() - self.written_at.timestamp()), 0)


@dataclass(frozen=True)
class Page:
    items: list[Row]
    total: int
    last: str | None  # where the next page goes on, if there may be one


class Fleet:
    def __init__(self, looks: Looks, store: "Store | None") -> None:
        self._looks = looks
        self._store = store
        self._pool = ThreadPoolExecutor(_SCANS_AT_ONCE, "fleet")

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def page(self, limit: int, after: str | None = None, status: DriftStatus | None = None) -> Page:
        names = self._looks.workspaces()
        position = 0 if after is None else bisect_right(names, after)
        rows: list[Row] = []
        while position < len(names) and len(rows) < limit:
            batch = names[position : position + (max(limit, 50) if status else limit)]
            position += len(batch)
            rows += (row for row in self._rows(batch) if status in (None, row.status))
        has_more = position < len(names) or len(rows) > limit
        return Page(rows[:limit], len(names), rows[limit - 1].workspace if has_more else None)

    def _rows(self, names: tuple[str, ...]) -> list[Row]:
        looks: dict[str, Observation | Future[Observation]] = {}
        for name in names:
            looks[name] = self._looks.kept(name) or self._pool.submit(self._look, name)
        pending = {look for look in looks.values() if isinstance(look, Future)}
        # Those behind a slow one in the queue are not slow themselves, so wait while any scan finishes.
        while pending and (progress := wait(pending, _PATIENCE_SECONDS, FIRST_COMPLETED)).done:
            pending = progress.not_done
        for look in pending:
            look.cancel()
        try:
            claims = self._store.all_active() if self._store else {}
        except Problem:
            claims = None
        return [self._row(name, look, claims) for name, look in looks.items()]

    def _look(self, name: str) -> Observation:
        return self._looks.observe(latest_of(self._looks.mount.path(name)), patience=_PATIENCE_SECONDS)

    def _row(
        self, name: str, look: Observation | Future[Observation], claims: dict[str, Claim] | None
    ) -> Row:
        if isinstance(look, Future):
            if not look.done() or look.cancelled():
                return Row(
                    name, error=RowError("overloaded", "It is slow to check. Ask again, or for it alone.")
                )
            if isinstance(error := look.exception(), Problem):
                return Row(name, error=RowError(error.code, error.detail))
            if error:
                structlog.get_logger().error("workspace failed", workspace=name, exc_info=error)
                return Row(name, error=RowError("internal_error", "The server's log has the cause."))
            look = look.result()
        holder = someone_else(claims.get(look.tree), None) if claims else None
        standing = Standing(claimed_by=holder, claims_unavailable=claims is None)
        return look.derive((Row, name, standing), partial(_judged, name, look, standing))


def _judged(name: str, look: Observation, standing: Standing) -> Row:
    verdict, metadata = judge(look, _OPTIONS, standing), look.handoff.metadata
    return Row(
        workspace=name,
        status=verdict.drift.status,
        impact=verdict.drift.impact,
        decision=verdict.decision,
        reasons=verdict.reasons,
        task=metadata.task or look.handoff.title,
        snapshot=metadata.snapshot,
        written_at=datetime.fromtimestamp(max(look.written_ns or 0, 0) // 10**9, UTC),
        claimed_by=standing.claimed_by,
    )
