"""Observe workspaces that nobody has asked about. `background.py` says when each method runs.

An observation takes the handoff's record, if the workspace is still as the handoff left it. It is also kept,
so that a listing finds its row ready.
"""

import fcntl
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import structlog

from handoff_pickup.app.fleet import Fleet
from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.feed import ChangeFeed
from handoff_pickup.disk.files import FileVersion
from handoff_pickup.errors import Problem
from handoff_pickup.settings import Settings
from handoff_pickup.store.records import RecordStore
from handoff_pickup.verdict.facts import Observation
from handoff_pickup.workspace.places import candidates
from handoff_pickup.workspace.resolve import Target, auto_of, latest_of

T = TypeVar("T")

_NEW_HANDOFFS_AT_ONCE = 4  # so that a hung workspace does not hold up the others' records
_RENEW_AFTER_SECONDS = 120.0


class Upkeep:
    def __init__(
        self, settings: Settings, observations: ObservationCache, fleet: Fleet, records: RecordStore
    ) -> None:
        self._observations = observations
        self._lists = observations.workspace_lists
        self._fleet = fleet
        self._records = records
        self._turn = WatcherTurn(settings.state_dir) if settings.records and settings.state_dir else None
        self._feed: ChangeFeed[str, frozenset[FileVersion]] = ChangeFeed(
            observations.disk, observations.inotify, self._handoff_files
        )
        self._new_handoffs = ThreadPoolExecutor(_NEW_HANDOFFS_AT_ONCE, "new-handoffs")
        self._queued: deque[Target] = deque()
        self._to_retry: deque[Target] = deque()
        self._started_ns = time.time_ns()

    def close(self) -> None:
        self._new_handoffs.shutdown(wait=False, cancel_futures=True)
        self.store_listed_records()
        if self._turn:
            self._turn.close()

    def notice_handoffs(self) -> None:
        """Observe each new handoff at once, and queue those from before the start. One worker does this."""
        if not (self._turn and self._turn.is_ours()):
            return
        changed = self._feed.changes(self._lists.possible())
        saved_ns = {name: max(file.ctime_ns for file in files) for name, files in changed.items() if files}
        old = []
        for name in sorted(saved_ns, key=saved_ns.__getitem__, reverse=True):
            target = auto_of(self._observations.mount.path(name))
            if saved_ns[name] > self._started_ns:
                self._new_handoffs.submit(self._observe, target, self._observe_newest)
            else:
                old.append(target)
        self._queued.extendleft(reversed(old))  # the newest is the likeliest to be as it was left

    def _observe_newest(self, target: Target) -> Observation:
        """Observe the newest handoff, which need not be the one that `auto` takes."""
        newest = self._observations.tasks.of(target.workspace).own.files[:1]
        return self._observations.observe_anew(target._replace(task=newest[0].name) if newest else target)

    def _handoff_files(self, name: str, disk: Disk) -> frozenset[FileVersion]:
        workspace = disk.mount.path(name)
        latest = latest_of(workspace).path or ""
        disk.start_at(workspace)
        others = candidates(workspace, disk)
        versions = (disk.version(os.path.join(workspace, path)) for path in (latest, *others))
        return frozenset(filter(None, versions))

    def store_listed_records(self) -> None:
        """Store the records that listings have taken. Drop each row whose record is not the one stored."""
        taken = _take_all(self._fleet.unstored_records)
        if not taken:
            return
        try:
            stored = self._records.keep_all([(each.keys, each.remembered) for each in taken])
            refused = [each.target for each in taken if stored[each.keys] != each.remembered.record]
        except Problem:
            refused = [each.target for each in taken]
        for target in refused:
            self._observations.forget(target)
        self._to_retry.extend(refused)

    def queue_all_workspaces(self) -> None:
        if not self._observations.is_watching:
            return
        self._lists.renew()
        if self._lists.can_be_kept:  # otherwise no row could be kept either
            targets = [auto_of(self._observations.mount.path(name)) for name in self._lists.names(auto=True)]
            self._fleet.note_listed(targets)
            self._queued.extend(targets)

    def queue_retries(self) -> None:
        self._queued.extend(set(_take_all(self._to_retry)))

    def observe_queued(self) -> Iterator[None]:
        while self._queued:
            self._observe(self._queued.popleft(), self._observations.prepare_row)
            yield

    def renew_old_rows(self) -> Iterator[None]:
        """Scan again, to catch the few changes that raise no event. Events keep a row true otherwise."""
        if not self._observations.is_watching:
            return
        if time.monotonic() - self._lists.renewed_at > _RENEW_AFTER_SECONDS:
            self._lists.renew()
            yield
        for target in self._fleet.recently_listed():
            scanned_at = self._observations.last_scanned_at(target)
            if scanned_at is not None and time.time() - scanned_at >= _RENEW_AFTER_SECONDS:
                self._observe(target, self._observations.renew_row)
                yield

    def _observe(self, target: Target, observe: Callable[[Target], Observation]) -> None:
        try:
            seen = observe(target)
        except Problem as problem:  # any other is for whoever asks about this workspace
            if problem.code == "overloaded":
                self._to_retry.append(target)
        except Exception:
            name = self._observations.mount.name(target.workspace)
            structlog.get_logger().exception("workspace failed", workspace=name)
        else:
            if seen.facts.baseline.record_unavailable:
                self._to_retry.append(target)


class WatcherTurn:
    """A lock that picks the one worker which watches for handoffs. It passes on when that worker ends."""

    def __init__(self, state_dir: str) -> None:
        self._path = os.path.join(state_dir, "watcher.lock")
        self._descriptor: int | None = None

    def is_ours(self) -> bool:
        try:
            if self._descriptor is None:
                self._descriptor = os.open(self._path, os.O_RDONLY | os.O_CREAT, 0o644)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # without a lock file every worker watches, which costs only time
            return not isinstance(error, BlockingIOError)
        return True

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)


def _take_all(queue: deque[T]) -> list[T]:
    """Empty a queue that other threads use too."""
    taken = []
    with suppress(IndexError):
        while True:
            taken.append(queue.popleft())
    return taken
