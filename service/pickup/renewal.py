"""Scans again, in the background, the workspaces whose fleet rows rest on an old scan.

The kernel's events keep such a row true, apart from the few changes that raise none. This catches those.
"""

import threading
import time
from contextlib import suppress

import structlog

from service import limits
from service.errors import Problem
from service.pickup.looks import Looks
from service.workspace.resolve import Target

_DUE_AFTER_SECONDS = 120.0
_IDLE_PAUSE_SECONDS = 5.0
_PAUSE_PER_BUSY_SECOND = 40  # so that it takes at most a fortieth of a core


class Renewal:
    def __init__(self, looks: Looks) -> None:
        self._looks = looks
        self._listed_at: dict[Target, float] = {}
        self._lock = threading.Lock()
        self._is_running = False
        self._is_closed = threading.Event()

    def close(self) -> None:
        self._is_closed.set()

    def keep_fresh(self, targets: list[Target]) -> None:
        """Until nobody has listed them for as long as a row may be kept."""
        with self._lock:
            self._listed_at.update(dict.fromkeys(targets, time.monotonic()))
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, name="renewal", daemon=True).start()

    def _run(self) -> None:
        while not self._is_closed.wait(_IDLE_PAUSE_SECONDS):
            for target in self._still_listed():
                started = time.monotonic()
                self._renew_if_due(target)
                if self._is_closed.wait(_PAUSE_PER_BUSY_SECOND * (time.monotonic() - started)):
                    return

    def _still_listed(self) -> list[Target]:
        oldest = time.monotonic() - limits.KEEP_ROW_SECONDS
        with self._lock:
            self._listed_at = {target: at for target, at in self._listed_at.items() if at > oldest}
            return list(self._listed_at)

    def _renew_if_due(self, target: Target) -> None:
        scanned_at = self._looks.last_scanned_at(target)
        if scanned_at is None or time.time() - scanned_at < _DUE_AFTER_SECONDS:
            return
        try:
            with suppress(Problem):  # the next listing shows it in the row
                self._looks.observe(target)
        except Exception:
            structlog.get_logger().exception("workspace failed", workspace=target.workspace)
