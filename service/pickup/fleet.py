"""A verdict for every workspace under the root. A broken or slow one spoils only its own row."""

from bisect import bisect_right
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import structlog

from service.errors import Problem
from service.facts.observation import Observation
from service.pickup.judging import Judge, judge_now
from service.pickup.looks import Looks
from service.pickup.paging import Page, PageRequest, to_cursor
from service.pickup.renewal import Renewal
from service.pickup.rows import Row, RowError, row_of
from service.pickup.side_by_side import run_side_by_side
from service.verdict.model import Decision, DriftStatus, Holder, Options
from service.watching.grounds import grounds_being_collected
from service.workspace.resolve import Target, latest_of

if TYPE_CHECKING:
    from service.store.claims import Store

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
    def __init__(self, looks: Looks, store: "Store | None", workers: int = 1) -> None:
        self._looks = looks
        self._store = store
        self._pool = ThreadPoolExecutor(_THREADS, "fleet")
        self._renewal = Renewal(looks, workers)
        self._were_slow: set[str] = set()

    def warm_up(self) -> None:
        if self._looks.is_watching:
            self._renewal.warm_up()

    def names(self, *, auto: bool) -> tuple[str, ...]:
        return self._looks.workspace_lists.names(auto=auto)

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
        if self._looks.is_watching:
            self._renewal.keep_fresh(list(targets.values()))
        judge = Judge(self._looks, self._store) if self._store else None
        if judge:
            judge.read_ahead({look.tree for look in looks.values() if not isinstance(look, RowError)})
        rows = (self._row(name, looks[name], question.options, judge) for name in names)
        return [row for row in rows if question.wants(row)]

    def _target(self, name: str, *, auto: bool) -> Target:
        return self._looks.auto_target(name) if auto else latest_of(self._looks.mount.path(name))

    def _look_at_all(self, targets: dict[str, Target]) -> dict[str, Observation | RowError]:
        """Uses the kept look where there is one, and scans the other workspaces side by side."""
        kept = self._looks.kept_for_rows(targets.values())
        to_scan = [name for name, target in targets.items() if target not in kept]
        scans = {
            name: partial(self._looks.observe, targets[name], patience=_PATIENCE_SECONDS)
            for name in sorted(to_scan, key=self._were_slow.__contains__)  # the slow ones last
        }
        with self._looks.right_of_way.taken() if scans else nullcontext():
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
        return look.derive((Row, name, options, verdict.standing), partial(row_of, name, verdict))

    def _holder(self, name: str, judge: Judge | None) -> Holder | None:
        with suppress(Problem):  # the row is blocked in any case
            tree = self._looks.tree_of(self._looks.mount.path(name))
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
