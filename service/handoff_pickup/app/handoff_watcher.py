"""Looks at each new handoff unasked, so that its record is taken before the workspace can change."""

import fcntl
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue

import structlog

from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.feed import ChangeFeed
from handoff_pickup.disk.files import FileVersion
from handoff_pickup.errors import Problem
from handoff_pickup.verdict.facts import Observation
from handoff_pickup.workspace.places import candidates
from handoff_pickup.workspace.resolve import Target, latest_of

_PAUSE_SECONDS = 0.25
_PAUSE_PER_BUSY_SECOND = 4  # so that a root which cannot be watched costs at most a fifth of a core
_RETRY_SECONDS = 5.0
_LOOKS_AT_ONCE = 4


class HandoffWatcher:
    def __init__(self, observations: ObservationCache, state_dir: str) -> None:
        self._observations = observations
        self._lock_file = os.path.join(state_dir, "watcher.lock")
        self._feed: ChangeFeed[str, frozenset[FileVersion]] = ChangeFeed(
            observations.disk, observations.inotify, self._handoff_files
        )
        self._for_new = ThreadPoolExecutor(_LOOKS_AT_ONCE, "new-handoffs")
        self._for_old = ThreadPoolExecutor(1, "old-handoffs")  # so that a new one never waits behind these
        self._to_retry: SimpleQueue[str] = SimpleQueue()
        self._retried_at = 0.0
        self._started_ns = time.time_ns()
        self._is_closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="handoff-watcher", daemon=True).start()

    def close(self) -> None:
        self._is_closed.set()
        for pool in (self._for_new, self._for_old):
            pool.shutdown(wait=False, cancel_futures=True)

    def _run(self) -> None:
        self._wait_for_the_turn()
        while not self._is_closed.is_set():
            started = time.monotonic()
            try:
                self._look_at_changes()
            except Exception:
                if not self._is_closed.is_set():
                    structlog.get_logger().exception("watching for handoffs failed")
                self._is_closed.wait(_RETRY_SECONDS)
            self._is_closed.wait(max(_PAUSE_SECONDS, _PAUSE_PER_BUSY_SECOND * (time.monotonic() - started)))

    def _wait_for_the_turn(self) -> None:
        """One worker watches. The lock passes to another when that one's process ends."""
        with suppress(OSError):  # without the lock every worker watches, which costs only time
            fcntl.flock(os.open(self._lock_file, os.O_RDONLY | os.O_CREAT, 0o644), fcntl.LOCK_EX)

    def _look_at_changes(self) -> None:
        changed = self._feed.changes(self._observations.workspace_lists.possible())
        saved_ns = {name: max(file.ctime_ns for file in files) for name, files in changed.items() if files}
        for name in sorted(saved_ns, key=saved_ns.__getitem__, reverse=True):
            if saved_ns[name] > self._started_ns:
                self._for_new.submit(self._look_at, name, self._observations.look_once)
            else:  # the fleet's warm-up may have looked at it already
                self._for_old.submit(self._look_at, name, self._observations.prepare_row)
        if time.monotonic() - self._retried_at > _RETRY_SECONDS:
            self._retried_at = time.monotonic()
            for name in {self._to_retry.get() for _ in range(self._to_retry.qsize())}:
                self._for_old.submit(self._look_at, name, self._observations.look_once)

    def _handoff_files(self, name: str, disk: Disk) -> frozenset[FileVersion]:
        workspace = disk.mount.path(name)
        latest = latest_of(workspace).path or ""
        disk.start_at(workspace)
        others = [] if disk.exists(latest) else candidates(workspace, disk)
        return frozenset(
            filter(None, (disk.version(os.path.join(workspace, path)) for path in (latest, *others)))
        )

    def _look_at(self, name: str, look: Callable[[Target], Observation]) -> None:
        """A look takes the record by itself, if the workspace is still as the handoff left it."""
        try:
            seen = look(self._observations.auto_target(name))
        except Problem as problem:  # any other is for whoever asks about this workspace
            if problem.code == "overloaded":
                self._to_retry.put(name)
        except Exception:
            structlog.get_logger().exception("workspace failed", workspace=name)
        else:
            if seen.facts.baseline.record_unavailable:
                self._to_retry.put(name)
