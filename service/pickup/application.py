"""`Pickup`, which offers one use case for each operation."""

import os
import threading
from typing import TYPE_CHECKING

from service.errors import Problem
from service.git.gitpython import start_with_gitpython
from service.pickup.approvals import Approvals
from service.pickup.claims import Claims
from service.pickup.fleet import Fleet
from service.pickup.handoff_watcher import HandoffWatcher
from service.pickup.judging import judge_now
from service.pickup.looks import Meters, State
from service.pickup.reader import Reader
from service.pickup.waiting import Waiting
from service.settings import Settings
from service.verdict.model import Options, Verdict
from service.workspace.resolve import Selection, resolve

if TYPE_CHECKING:  # the MCP server needs no store, and starts faster without SQLAlchemy
    from service.store.claims import Store

_EVENT_PAUSE_SECONDS = 0.25


class Pickup(Reader):
    """Adds to `Reader` what a server needs: `claims`, `approvals`, `waiting` and `fleet`."""

    def __init__(
        self,
        settings: Settings,
        store: "Store | None" = None,
        meters: Meters | None = None,
        *,
        confined: bool = True,
        git_may_leave_root: bool = False,
    ) -> None:
        super().__init__(
            settings,
            store,
            meters,
            confined=confined,
            git_may_leave_root=git_may_leave_root,
            start_git=start_with_gitpython,
        )
        self.claims = Claims(self.looks, store)
        self.approvals = Approvals(self.looks, store)
        self.waiting = Waiting(self.looks, store)
        self.fleet = Fleet(self.looks, store, settings.workers)
        self._is_closed = threading.Event()
        self._watcher: HandoffWatcher | None = None

    def verdict(self, selection: Selection, options: Options) -> Verdict:
        return judge_now(self.looks.observe(resolve(selection, self.mount)), options, self.store, self.looks)

    def state(self, workspace: str | None) -> State:
        return self.claims.for_first_agent(super().state(workspace))

    def start_background_work(self) -> None:
        """For a server's worker."""
        if self.looks.is_watching:
            threading.Thread(target=self._take_in_events, name="events", daemon=True).start()
        self.fleet.warm_up()
        self.watch_for_handoffs()

    def _take_in_events(self) -> None:
        """Otherwise a program that logs would overflow the kernel's queue, which ends every kept answer."""
        while not self._is_closed.wait(_EVENT_PAUSE_SECONDS):
            self.looks.take_in_events()

    def watch_for_handoffs(self) -> None:
        """From now on, takes the record of each new handoff without being asked."""
        if self.store and self.settings.records and self.settings.state_dir:
            self._watcher = HandoffWatcher(self.looks, self.settings.state_dir)
            self._watcher.start()

    def stop_background_work(self) -> None:
        self._is_closed.set()
        self.waiting.close()
        self.fleet.close()
        if self._watcher:
            self._watcher.close()

    def close(self) -> None:
        self.stop_background_work()
        self.looks.close()
        if self.store:
            self.store.close()

    def check_ready(self) -> None:
        """Raises unless the root can be read and the claim store takes a write."""
        if not os.access(self.mount.root, os.R_OK | os.X_OK):
            detail = "The root is missing, or the user that Pickup runs as may not read it."
            raise Problem("not_ready", detail)
        if self.store:
            self.store.check_writable(now=True)
