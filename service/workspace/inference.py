"""Infers the state that a handoff was written in, when it names no commit.

docs/drift.md lists the ways in which each source can be wrong. Those that leave a trace become doubts here.
"""

import os
from datetime import UTC, datetime, time, timedelta
from itertools import islice

from service.facts.baseline import Baseline, Doubt, Since
from service.files import FileVersion, signature
from service.git.filters import untouched_among
from service.git.origin import Origin
from service.git.reflog import Entry, Moment, Position, position_at
from service.git.scan import Scan

_ONE_DAY = timedelta(days=1)
_FILES_SAMPLED = 8
_LONGEST_COPY_NS = 60 * 10**9


def as_time(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(max(nanoseconds, 0) // 10**9, UTC)


def from_commit(origin: Origin, stated: datetime | None) -> Baseline:
    at = as_time(origin.committed_ns)
    doubts: dict[Doubt, bool] = {
        "history_cut": origin.is_history_cut,
        "old_date": _is_long_before(stated, at),
    }
    return Baseline(Since("commit", origin.commit, at), doubts=_those_that_hold(doubts))


def from_reflog(scan: Scan, reflog: list[Entry], moment: Moment, stated: datetime | None) -> Baseline:
    at, branch = as_time(moment.written_ns), scan.status.branch or ""
    doubts: dict[Doubt, bool] = {
        "copied": came_with_a_copy(scan, moment),
        "old_date": _is_long_before(stated, at),
    }
    if scan.status.head is None:  # with no commit yet, only files can have changed
        return Baseline(Since("reflog", None, at), doubts=_those_that_hold(doubts))
    now = Position(scan.status.head, branch, is_complete=True)
    position = position_at(moment, reflog, scan.checkout.folders, now)
    if position is None:
        return Baseline(doubts=("short_reflog",))
    doubts["unlogged_move"] = not position.is_complete
    return Baseline(Since("reflog", position.commit, at), position.branch, _those_that_hold(doubts))


def _those_that_hold(doubts: dict[Doubt, bool]) -> tuple[Doubt, ...]:
    return tuple(doubt for doubt, holds in doubts.items() if holds)


def _is_long_before(stated: datetime | None, at: datetime) -> bool:
    """True if the handoff's own date says that it was committed late, or edited or copied since."""
    if stated is None:
        return False
    is_whole_day = stated.time() == time()  # a date alone may mean any time until its midnight
    return at - stated > (2 * _ONE_DAY if is_whole_day else _ONE_DAY)


def came_with_a_copy(scan: Scan, moment: Moment) -> bool:
    """A copy that keeps no times, such as `cp -r`, makes an old handoff look new.

    It shows in tracked files whose mtimes are as new as the handoff's, and are not those in the index.
    """
    clean = (path for path in scan.listings[scan.top].paths if path not in scan.status.changes)
    files = {path: signature(os.path.join(scan.top, path)) for path in islice(clean, _FILES_SAMPLED)}
    mtimes = {path: file.mtime_ns for path, file in files.items() if isinstance(file, FileVersion)}
    if not mtimes or abs(moment.written_ns - max(mtimes.values())) > _LONGEST_COPY_NS:
        return False
    return not untouched_among(scan.checkout, set(mtimes))
