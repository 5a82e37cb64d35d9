"""A verdict for every workspace under the root. A broken or slow one spoils only its own row."""

from bisect import bisect_right
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import structlog

from service.errors import Problem
from service.facts.observation import Observation
from service.pickup.judging import holder_of, judge_now
from service.pickup.looks import Looks
from service.pickup.paging import Page, PageRequest, to_cursor
from service.pickup.renewal import Renewal
from service.pickup.rows import Row, RowError, row_of
from service.store.model import NO_ACTIVITY, Activity, Approval, AttemptedHandoff, Claim
from service.verdict.model import Decision, DriftStatus, Holder, Options
from service.watching.grounds import grounds_being_collected
from service.workspace.resolve import Target, auto_of, latest_of

if TYPE_CHECKING:
    from service.store.claims import Store

_SCANS_AT_ONCE = 8  # fewer than the Git processes allowed, so that single requests get through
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


class _AllActivity:
    """Every tree's activity, read once, so that a page does not ask the store for each row."""

    def __init__(self, store: "Store") -> None:
        self._store = store
        self._by_tree: dict[str, Activity] | None = None
        with suppress(Problem):
            self._by_tree = store.activity.of_all_trees()

    def activity_on(self, tree: str) -> Activity:
        if self._by_tree is None:
            raise Problem("store_unavailable", "The claims could not be read.")
        return self._by_tree.get(tree, NO_ACTIVITY)

    def last_claim_on(self, tree: str, handoff: AttemptedHandoff) -> Claim | None:
        return self._store.last_claim_on(tree, handoff)

    def outdate(self, approval: Approval) -> None:
        self._store.outdate(approval)

    def check_writable(self) -> None:
        self._store.check_writable()


class Fleet:
    def __init__(self, looks: Looks, store: "Store | None") -> None:
        self._looks = looks
        self._store = store
        self._pool = ThreadPoolExecutor(_SCANS_AT_ONCE, "fleet")
        self._renewal = Renewal(looks)

    def close(self) -> None:
        self._renewal.close()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def page(self, page: PageRequest, question: FleetQuestion | None = None) -> Page[Row]:
        """By name. The total counts every workspace, whatever the filters."""
        question = question or FleetQuestion()
        names = self._looks.workspaces(auto=question.auto)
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
        return self._rows(self._looks.workspaces(auto=question.auto), question)

    def _rows(self, names: tuple[str, ...], question: FleetQuestion) -> list[Row]:
        target_of = auto_of if question.auto else latest_of
        targets = {name: target_of(self._looks.mount.path(name)) for name in names}
        looks = self._look_at_all(targets)
        if self._looks.is_watching:
            self._renewal.keep_fresh(list(targets.values()))
        claims = _AllActivity(self._store) if self._store else None
        rows = (self._row(name, looks[name], question.options, claims) for name in names)
        return [row for row in rows if question.wants(row)]

    def _look_at_all(self, targets: dict[str, Target]) -> dict[str, Observation | RowError]:
        """Uses the kept look where there is one, and scans the other workspaces side by side."""
        looks: dict[str, Observation | RowError] = {}
        scans: dict[str, Future[Observation]] = {}
        for name, target in targets.items():
            if kept := self._looks.kept_for_a_row(target):
                looks[name] = kept
            else:
                scan = partial(self._looks.observe, target, patience=_PATIENCE_SECONDS)
                scans[name] = self._pool.submit(copy_context().run, scan)  # it adds to this answer's grounds
        _wait_while_any_finishes(set(scans.values()))
        return looks | {name: _outcome(name, scan) for name, scan in scans.items()}

    def _row(
        self, name: str, look: Observation | RowError, options: Options, claims: _AllActivity | None
    ) -> Row:
        if isinstance(look, RowError):
            if grounds := grounds_being_collected():
                grounds.needs_polling = True  # a look that failed leaves nothing to watch
            return Row(name, error=look, claimed_by=self._holder(name, claims))
        verdict = judge_now(look, options, claims)
        return look.derive((Row, name, options, verdict.standing), partial(row_of, name, verdict))

    def _holder(self, name: str, claims: _AllActivity | None) -> Holder | None:
        with suppress(Problem):  # the row is blocked in any case
            tree = self._looks.tree_of(self._looks.mount.path(name))
            if claims and (claim := claims.activity_on(tree).active_claim):
                return holder_of(claim)
        return None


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
