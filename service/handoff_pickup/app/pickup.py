"""Offer one use case for each operation. HTTP, the command line and MCP all call `Pickup`."""

import os
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

from handoff_pickup.app.claims import Approvals, Claims
from handoff_pickup.app.fleet import Fleet
from handoff_pickup.app.handoff_watcher import HandoffWatcher
from handoff_pickup.app.judging import check_head, judge_now
from handoff_pickup.app.observations import Meters, ObservationCache, State
from handoff_pickup.app.paging import Page, PageRequest, first_page
from handoff_pickup.app.waiting import Waiting
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import Mount
from handoff_pickup.errors import Problem
from handoff_pickup.handoff.model import Validation
from handoff_pickup.settings import Settings
from handoff_pickup.verdict.decision import Gate, GateResult
from handoff_pickup.verdict.model import Options, Verdict
from handoff_pickup.workspace import transcripts
from handoff_pickup.workspace.changes import Changes
from handoff_pickup.workspace.resolve import Selection, find_workspace, resolve
from handoff_pickup.workspace.snapshots import Snapshot, Timeline, describe, snapshot_files

if TYPE_CHECKING:
    from handoff_pickup.store.claims import Store


_EVENT_PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Check:
    verdict: Verdict
    result: GateResult


@dataclass(frozen=True)
class UncommittedWork:
    verdict: Verdict
    changes: Changes


@dataclass(frozen=True)
class WorkBeforeHandoff:
    workspace: str
    changes: Changes


class Pickup:
    """With `confined` False, paths may lead outside the root, as they may on the command line.

    With `git_may_leave_root`, only Git's own folders may, as those of a linked worktree do.
    """

    def __init__(
        self,
        settings: Settings,
        store: "Store | None" = None,
        meters: Meters | None = None,
        *,
        confined: bool = True,
        git_may_leave_root: bool = False,
    ) -> None:
        self.settings = settings
        self.store = store
        self.observations = ObservationCache(
            settings,
            meters or Meters(),
            store.records if store else None,
            confined=confined,
            git_may_leave_root=git_may_leave_root,
        )
        self.mount = self.observations.mount
        self.disk = self.observations.disk
        self.claims = Claims(self.observations, store)
        self.approvals = Approvals(self.observations, store)
        self.waiting = Waiting(self.observations, store)
        self.fleet = Fleet(self.observations, store, settings.workers)
        self._is_closed = threading.Event()
        self._watcher: HandoffWatcher | None = None

    def stop_git(self) -> None:
        self.observations.stop_git()

    def verdict(self, selection: Selection, options: Options) -> Verdict:
        """Whether an agent may take over from this handoff."""
        seen = self.observations.observe(resolve(selection, self.disk))
        return judge_now(seen, options, self.store, self.observations)

    def check(self, selection: Selection, options: Options, gate: Gate) -> Check:
        """The verdict, and whether CI should pass with it."""
        verdict = self.verdict(selection, options)
        return Check(verdict, gate.judge_verdict(verdict))

    def validate(self, selection: Selection) -> Validation:
        """Whether the handoff is well formed. Git is not asked."""
        return self.observations.validation(resolve(selection, self.disk))

    def changes(self, selection: Selection, options: Options) -> UncommittedWork:
        """The verdict, with the uncommitted files and their diff."""
        verdict = self.verdict(selection, options)
        seen = verdict.observation
        changes = self.observations.changes(seen.workspace, seen.facts.git, seen.handoff.body.mentions)
        return UncommittedWork(verdict, changes)

    def changes_without_handoff(self, workspace: str | None, options: Options) -> WorkBeforeHandoff:
        """The uncommitted files and their diff, for a task's first agent."""
        state = self.state(workspace)
        check_head(state.git, options.expect_head)
        return WorkBeforeHandoff(state.workspace, self.observations.changes(state.workspace, state.git))

    def snapshots(self, workspace: str | None, page: PageRequest) -> Page[Snapshot]:
        """Newest first."""
        timeline = Timeline(snapshot_files(find_workspace(workspace, self.disk), self.disk), self.disk)
        remaining = timeline.newest_first()
        if page.after is not None:
            last_shown = timeline.position_of_bookmark(page.after)
            remaining = [position for position in remaining if position < last_shown]
        shown = first_page(remaining, page.limit, name=lambda position: position.bookmark)
        return Page([describe(each.name) for each in shown.items], shown.next_cursor, len(timeline.files))

    def state(self, workspace: str | None) -> State:
        """The Git state that a new handoff should record."""
        return self.claims.for_first_agent(self.observations.state(find_workspace(workspace, self.disk)))

    def transcript(
        self, selection: Selection, lookup: transcripts.Lookup, *, authorized: bool
    ) -> transcripts.Excerpt:
        """A few lines of the previous agent's transcript. Nothing is read unless the user has agreed."""
        if not authorized:
            raise Problem("transcript_not_authorized", "Ask the user, then pass `authorized: true`.")
        handoff = self.observations.handoff(resolve(selection, self.disk))
        return transcripts.look_up(handoff.metadata.transcript, lookup, self._transcript_disk())

    def _transcript_disk(self) -> Disk | None:
        root, host_root = self.settings.transcript_root, self.settings.host_transcript_root
        return Disk(Mount(root, host_root, setting="PICKUP_HOST_TRANSCRIPT_ROOT")) if root else None

    def start_background_work(self) -> None:
        """For a server's worker."""
        if self.observations.is_watching:
            threading.Thread(target=self._take_in_events, name="events", daemon=True).start()
        self.fleet.warm_up()
        self.watch_for_handoffs()

    def _take_in_events(self) -> None:
        """Otherwise a program that logs would overflow the kernel's queue, which ends every kept answer."""
        while not self._is_closed.wait(_EVENT_PAUSE_SECONDS):
            self.observations.take_in_events()

    def watch_for_handoffs(self) -> None:
        """From now on, takes the record of each new handoff without being asked."""
        if self.store and self.settings.records and self.settings.state_dir:
            self._watcher = HandoffWatcher(self.observations, self.settings.state_dir)
            self._watcher.start()

    def stop_background_work(self) -> None:
        self._is_closed.set()
        self.waiting.close()
        self.fleet.close()
        if self._watcher:
            self._watcher.close()

    def close(self) -> None:
        self.stop_background_work()
        self.observations.close()
        if self.store:
            self.store.close()

    def check_ready(self) -> None:
        """Raises unless the root can be read and the claim store takes a write."""
        if not os.access(self.mount.root, os.R_OK | os.X_OK):
            detail = "The root is missing, or the user that Pickup runs as may not read it."
            raise Problem("not_ready", detail)
        if self.store:
            self.store.check_writable(now=True)
