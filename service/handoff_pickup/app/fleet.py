"""Give a verdict for every workspace under the root. A broken or slow one spoils only its own row."""

import os
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import structlog

from handoff_pickup.app.judging import Judge, judge_now
from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.app.paging import Page, PageRequest, to_cursor
from handoff_pickup.app.renewal import Renewal
from handoff_pickup.disk.cache import grounds_being_collected
from handoff_pickup.errors import Problem
from handoff_pickup.verdict.facts import Observation
from handoff_pickup.verdict.model import (
    Decision,
    DriftStatus,
    Holder,
    Impact,
    LastClaim,
    Options,
    Reason,
    Verdict,
)
from handoff_pickup.workspace.resolve import Target, latest_of

if TYPE_CHECKING:
    from handoff_pickup.store.claims import Store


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
    seen, standing = verdict.observation, verdict.dispatch_state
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


T = TypeVar("T")

_MOST_AT_ONCE = 8  # fewer than the Git processes allowed, so that single requests get through
_AT_ONCE = min((os.cpu_count() or 1) + 1, _MOST_AT_ONCE)  # more would only fight over the interpreter
_STUCK_SECONDS = 1.0


def run_side_by_side(
    scans: Mapping[str, Callable[[], T]], pool: Executor, patience: float
) -> dict[str, Future[T]]:
    """Starts them in order, and returns once all have finished or none has for `patience` seconds.

    A scan that is queued behind a slow one is not slow itself, so there is no deadline for the whole.
    One that was never started is not in the result.
    """
    queued = deque(scans)
    started: dict[str, Future[T]] = {}
    unfinished: set[Future[T]] = set()
    stuck: set[Future[T]] = set()
    give_up_at = time.monotonic() + patience
    while (queued or unfinished) and time.monotonic() < give_up_at:
        while queued and len(unfinished - stuck) < (_MOST_AT_ONCE if stuck else _AT_ONCE):
            name = queued.popleft()
            started[name] = pool.submit(copy_context().run, scans[name])  # it adds to this answer's grounds
            unfinished.add(started[name])
        seconds = min(_STUCK_SECONDS, give_up_at - time.monotonic())
        finished, unfinished = wait(unfinished, seconds, FIRST_COMPLETED)
        if finished:
            give_up_at = time.monotonic() + patience
        else:
            stuck = set(unfinished)  # they go on, but no longer keep others from starting
    for scan in unfinished:
        scan.cancel()
    return started


_THREADS = 32  # for the scans of all pages, and for those that hang
_PATIENCE_SECONDS = 3.0  # how long a page waits while no scan finishes
_SMALLEST_FILTERED_BATCH = 50  # a filter drops rows, so more than a small page's worth are read at once


@dataclass(frozen=True)
class FleetQuestion:
    """How each row is judged, and which rows are wanted."""

    options: Options = field(default_factory=Options)
    auto: bool = False  # `handoff=auto`
    status: DriftStatus | None = None
    decision: Decision | None = None
    q: str | None = None  # text in the workspace's name or its task, in any case

    @property
    def has_filter(self) -> bool:
        return bool(self.status or self.decision or self.q)

    def wants(self, row: Row) -> bool:
        if self.status not in (None, row.status) or self.decision not in (None, row.decision):
            return False
        return not self.q or any(
            self.q.casefold() in text.casefold() for text in (row.workspace, row.task or "")
        )


class Fleet:
    def __init__(self, looks: ObservationCache, store: "Store | None", workers: int = 1) -> None:
        self._observations = looks
        self._store = store
        self._pool = ThreadPoolExecutor(_THREADS, "fleet")
        self._renewal = Renewal(looks, workers)
        self._were_slow: set[str] = set()

    def warm_up(self) -> None:
        if self._observations.is_watching:
            self._renewal.warm_up()

    def names(self, *, auto: bool) -> tuple[str, ...]:
        return self._observations.workspace_lists.names(auto=auto)

    def close(self) -> None:
        self._renewal.close()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def page(self, page: PageRequest, question: FleetQuestion | None = None) -> Page[Row]:
        """By name. The total counts every workspace, whatever the filters."""
        question = question or FleetQuestion()
        names = self.names(auto=question.auto)
        position = 0 if page.after is None else bisect_right(names, page.after)
        batch_size = max(page.limit, _SMALLEST_FILTERED_BATCH) if question.has_filter else page.limit
        rows: list[Row] = []
        while position < len(names) and len(rows) < page.limit:
            batch = names[position : position + batch_size]
            position += len(batch)
            rows += self._rows(batch, question)
        items = rows[: page.limit]
        has_more = position < len(names) or len(rows) > page.limit
        return Page(items, to_cursor(items[-1].workspace) if has_more else None, total=len(names))

    def rows(self, question: FleetQuestion) -> list[Row]:
        """Every row that the question wants, by name."""
        return self._rows(self.names(auto=question.auto), question)

    def _rows(self, names: tuple[str, ...], question: FleetQuestion) -> list[Row]:
        targets = {name: self._target(name, auto=question.auto) for name in names}
        looks = self._look_at_all(targets)
        if self._observations.is_watching:
            self._renewal.keep_fresh(list(targets.values()))
        judge = Judge(self._observations, self._store) if self._store else None
        if judge:
            judge.read_ahead({look.tree for look in looks.values() if not isinstance(look, RowError)})
        rows = (self._row(name, looks[name], question.options, judge) for name in names)
        return [row for row in rows if question.wants(row)]

    def _target(self, name: str, *, auto: bool) -> Target:
        return (
            self._observations.auto_target(name) if auto else latest_of(self._observations.mount.path(name))
        )

    def _look_at_all(self, targets: dict[str, Target]) -> dict[str, Observation | RowError]:
        """Uses the kept look where there is one, and scans the other workspaces side by side."""
        kept = self._observations.kept_for_rows(targets.values())
        to_scan = [name for name, target in targets.items() if target not in kept]
        scans = {
            name: partial(self._observations.observe, targets[name], patience=_PATIENCE_SECONDS)
            for name in sorted(to_scan, key=self._were_slow.__contains__)  # the slow ones last
        }
        started = run_side_by_side(scans, self._pool, _PATIENCE_SECONDS)
        looks = {name: kept.get(targets[name]) or _outcome(name, started.get(name)) for name in targets}
        self._were_slow -= started.keys()
        self._were_slow |= {name for name in started if _is_overloaded(looks[name])}
        return looks

    def _row(self, name: str, look: Observation | RowError, options: Options, judge: Judge | None) -> Row:
        if isinstance(look, RowError):
            if grounds := grounds_being_collected():
                grounds.needs_polling = True  # a look that failed leaves nothing to watch
            return Row(name, error=look, claimed_by=self._holder(name, judge))
        verdict = judge.verdict(look, options) if judge else judge_now(look, options, None)
        return look.derive((Row, name, options, verdict.dispatch_state), partial(row_of, name, verdict))

    def _holder(self, name: str, judge: Judge | None) -> Holder | None:
        with suppress(Problem):  # the row is blocked in any case
            tree = self._observations.tree_of(self._observations.mount.path(name))
            return judge.holder_of(tree) if judge else None
        return None


def _is_overloaded(look: Observation | RowError) -> bool:
    return isinstance(look, RowError) and look.code == "overloaded"


def _outcome(name: str, scan: Future[Observation] | None) -> Observation | RowError:
    if scan is None or not scan.done() or scan.cancelled():
        return RowError("overloaded", "It is slow to check. Ask again, or for it alone.")
    error = scan.exception()
    if error is None:
        return scan.result()
    if isinstance(error, Problem):
        return RowError(error.code, error.detail)
    structlog.get_logger().error("workspace failed", workspace=name, exc_info=error)
    return RowError("internal_error", "The server's log has the cause.")
