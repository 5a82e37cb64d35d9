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
from service.pickup.judging import judge_now
from service.pickup.looks import Looks
from service.pickup.paging import Page, PageRequest, to_cursor
from service.store.model import Claim
from service.verdict.model import Decision, DriftStatus, Holder, Impact, Options, Reason, Verdict
from service.workspace.resolve import auto_of, latest_of

if TYPE_CHECKING:
    from service.store.claims import Store

_SCANS_AT_ONCE = 8  # fewer than the Git processes allowed, so that single requests get through
_PATIENCE_SECONDS = 3.0  # how long a page waits while no scan finishes
_SMALLEST_FILTERED_BATCH = 50  # a filter drops rows, so more than a small page's worth are read at once
_OPTIONS = Options()


@dataclass(frozen=True)
class RowError:
    code: str
    detail: str


@dataclass(frozen=True)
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
    written_at: datetime | None = None
    claimed_by: Holder | None = None
    error: RowError | None = None

    @property
    def age_seconds(self) -> int | None:
        if self.written_at is None:
            return None
        return max(int(time.time() - self.written_at.timestamp()), 0)


class _ActiveClaims:
    """Every active claim, read once, so that a page does not ask the store for each row."""

    def __init__(self, store: "Store") -> None:
        self._store = store
        self._by_tree: dict[str, Claim] | None
        try:
            self._by_tree = store.all_active()
        except Problem:
            self._by_tree = None

    def active(self, tree: str) -> Claim | None:
        if self._by_tree is None:
            raise Problem("store_unavailable", "The claims could not be read.")
        return self._by_tree.get(tree)

    def check_writable(self) -> None:
        self._store.check_writable()


class Fleet:
    def __init__(self, looks: Looks, store: "Store | None") -> None:
        self._looks = looks
        self._store = store
        self._pool = ThreadPoolExecutor(_SCANS_AT_ONCE, "fleet")

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def page(self, page: PageRequest, status: DriftStatus | None = None, *, auto: bool = False) -> Page[Row]:
        """By name. The total counts every workspace, whatever its status. `auto` is `handoff=auto`."""
        names = self._looks.workspaces(auto=auto)
        position = 0 if page.after is None else bisect_right(names, page.after)
        batch_size = max(page.limit, _SMALLEST_FILTERED_BATCH) if status else page.limit
        rows: list[Row] = []
        while position < len(names) and len(rows) < page.limit:
            batch = names[position : position + batch_size]
            position += len(batch)
            rows += [row for row in self._rows(batch, auto) if status is None or row.status == status]
        items = rows[: page.limit]
        has_more = position < len(names) or len(rows) > page.limit
        return Page(items, to_cursor(items[-1].workspace) if has_more else None, total=len(names))

    def _rows(self, names: tuple[str, ...], auto: bool) -> list[Row]:
        looks = self._look_at_all(names, auto)
        claims = _ActiveClaims(self._store) if self._store else None
        return [_row(name, looks[name], claims) for name in names]

    def _look_at_all(self, names: tuple[str, ...], auto: bool) -> dict[str, Observation | RowError]:
        """Uses the kept look where there is one, and scans the other workspaces side by side."""
        looks: dict[str, Observation | RowError] = {}
        scans: dict[str, Future[Observation]] = {}
        for name in names:
            if kept := self._looks.kept(name, auto=auto):
                looks[name] = kept
            else:
                scans[name] = self._pool.submit(self._scan, name, auto)
        _wait_while_any_finishes(set(scans.values()))
        return looks | {name: _outcome(name, scan) for name, scan in scans.items()}

    def _scan(self, name: str, auto: bool) -> Observation:
        folder = self._looks.mount.path(name)
        return self._looks.observe(auto_of(folder) if auto else latest_of(folder), patience=_PATIENCE_SECONDS)


def _wait_while_any_finishes(pending: set[Future[Observation]]) -> None:
    """A scan that is queued behind a slow one is not slow itself, so there is no deadline for the whole."""
    while pending:
        finished, pending = wait(pending, _PATIENCE_SECONDS, FIRST_COMPLETED)
        if not finished:
            break
    for scan in pending:
        scan.cancel()


def _outcome(name: str, scan: Future[Observation]) -> Observation | RowError:
    if not scan.done() or scan.cancelled():
        return RowError("overloaded", "It is slow to check. Ask again, or for it alone.")
    error = scan.exception()
    if error is None:
        return scan.result()
    if isinstance(error, Problem):
        return RowError(error.code, error.detail)
    structlog.get_logger().error("workspace failed", workspace=name, exc_info=error)
    return RowError("internal_error", "The server's log has the cause.")


def _row(name: str, look: Observation | RowError, claims: _ActiveClaims | None) -> Row:
    if isinstance(look, RowError):
        return Row(name, error=look)
    verdict = judge_now(look, _OPTIONS, claims)
    return look.derive((Row, name, verdict.options, verdict.standing), partial(_row_of, name, verdict))


def _row_of(name: str, verdict: Verdict) -> Row:
    handoff = verdict.seen.handoff
    written_seconds = max(verdict.seen.written_ns or 0, 0) // 10**9
    return Row(
        workspace=name,
        status=verdict.drift.status,
        impact=verdict.drift.impact,
        decision=verdict.decision,
        reasons=verdict.reasons,
        task=handoff.metadata.task or handoff.title,
        path=verdict.seen.path,
        snapshot=handoff.metadata.snapshot,
        written_at=datetime.fromtimestamp(written_seconds, UTC),
        claimed_by=verdict.standing.claimed_by,
    )
