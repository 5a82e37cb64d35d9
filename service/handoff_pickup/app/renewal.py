"""Looks at the fleet in the background, so that a listing finds its rows ready.

The kernel's events keep a row true, apart from the few changes that raise none. Scanning again catches those.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import structlog

from handoff_pickup import limits
from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.errors import Problem
from handoff_pickup.workspace.resolve import Target

_DUE_AFTER_SECONDS = 120.0
_PAUSE_BETWEEN_ROUNDS_SECONDS = 10.0
_SHARE_OF_A_CORE = 0.025  # for all workers together


class Renewal:
    def __init__(self, observations: ObservationCache, workers: int) -> None:
        self._observations = observations
        self._lists = observations.workspace_lists
        self._pause_per_busy_second = workers / _SHARE_OF_A_CORE
        self._listed_at: dict[Target, float] = {}
        self._lock = threading.Lock()
        self._is_running = False
        self._is_closed = threading.Event()

    def close(self) -> None:
        self._is_closed.set()

    def warm_up(self) -> None:
        """Looks at every workspace once, without pausing."""
        threading.Thread(target=_logged, args=[self._look_at_all], name="warm-up", daemon=True).start()

    def _look_at_all(self) -> None:
        self._lists.renew()
        if not self._lists.can_be_kept:
            return  # then no row could be kept either
        targets = [self._observations.auto_target(name) for name in self._lists.names(auto=True)]
        self.keep_fresh(targets)
        for target in targets:
            if not self._is_closed.is_set():
                _logged(partial(self._observations.prepare_row, target))

    def keep_fresh(self, targets: list[Target]) -> None:
        """Until nobody has listed them for as long as a row may be kept."""
        with self._lock:
            self._listed_at.update(dict.fromkeys(targets, time.monotonic()))
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, name="renewal", daemon=True).start()

    def _run(self) -> None:
        while not self._is_closed.wait(_PAUSE_BETWEEN_ROUNDS_SECONDS):
            for renew in self._due():
                started = time.monotonic()
                _logged(renew)
                if self._is_closed.wait(self._pause_per_busy_second * (time.monotonic() - started)):
                    return

    def _due(self) -> Iterator[Callable[[], object]]:
        if time.monotonic() - self._lists.renewed_at > _DUE_AFTER_SECONDS:
            yield self._lists.renew
        for target in self._still_listed():
            scanned_at = self._observations.last_scanned_at(target)
            if scanned_at is not None and time.time() - scanned_at >= _DUE_AFTER_SECONDS:
                yield partial(self._observations.renew_row, target)

    def _still_listed(self) -> list[Target]:
        oldest = time.monotonic() - limits.KEEP_ROW_SECONDS
        with self._lock:
            self._listed_at = {target: at for target, at in self._listed_at.items() if at > oldest}
            return list(self._listed_at)


def _logged(work: Callable[[], object]) -> None:
    try:
        with suppress(Problem):  # the next listing shows it
            work()
    except Exception:
        structlog.get_logger().exception("a look in the background failed")
