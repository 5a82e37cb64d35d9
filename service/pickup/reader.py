"""`Reader`, which offers the use cases that only read one workspace. The command line needs no others."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from service.errors import Problem
from service.git.process import Start, start_directly
from service.handoff.model import Validation
from service.pickup.judging import check_head, judge_now
from service.pickup.looks import Looks, Meters, State
from service.pickup.paging import Page, PageRequest, first_page
from service.settings import Settings
from service.verdict.gate import Gate, GateResult
from service.verdict.model import Options, Verdict
from service.watching.watch import NO_WATCH
from service.workspace import transcripts
from service.workspace.changes import Changes
from service.workspace.paths import Mount
from service.workspace.resolve import Selection, find_workspace, resolve
from service.workspace.snapshots import Snapshot, Timeline, describe, snapshot_files

if TYPE_CHECKING:  # `pickup check` needs no store, and starts faster without SQLAlchemy
    from service.store.claims import Store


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


class Reader:
    """With `confined` False, paths may lead outside the root, as they may on the command line.

    With `git_may_leave_root`, only Git's own folders may, as those of a linked worktree do.
    `is_one_off` is for a command that watches nothing. Git then scans while the handoff is parsed.
    """

    def __init__(
        self,
        settings: Settings,
        store: "Store | None" = None,
        meters: Meters | None = None,
        *,
        confined: bool = True,
        git_may_leave_root: bool = False,
        start_git: Start = start_directly,
        is_one_off: bool = False,
    ) -> None:
        self.settings = settings
        self.store = store
        self.looks = Looks(
            settings,
            meters or Meters(),
            store.records if store else None,
            confined=confined,
            git_may_leave_root=git_may_leave_root,
            start_git=start_git,
            is_one_off=is_one_off,
        )
        self.mount = self.looks.mount

    def stop_git(self) -> None:
        self.looks.stop_git()

    def verdict(self, selection: Selection, options: Options) -> Verdict:
        """Whether an agent may take over from this handoff."""
        seen = self.looks.observe(resolve(selection, self.mount))
        return judge_now(seen, options, self.store)

    def check(self, selection: Selection, options: Options, gate: Gate) -> Check:
        """The verdict, and whether CI should pass with it."""
        verdict = self.verdict(selection, options)
        return Check(verdict, gate.judge_verdict(verdict))

    def validate(self, selection: Selection) -> Validation:
        """Whether the handoff is well formed. Git is not asked."""
        return self.looks.validation(resolve(selection, self.mount))

    def changes(self, selection: Selection, options: Options) -> UncommittedWork:
        """The verdict, with the uncommitted files and their diff."""
        verdict = self.verdict(selection, options)
        seen = verdict.seen
        changes = self.looks.changes(seen.workspace, seen.facts.git, seen.handoff.body.mentions)
        return UncommittedWork(verdict, changes)

    def changes_without_handoff(self, workspace: str | None, options: Options) -> WorkBeforeHandoff:
        """The uncommitted files and their diff, for a task's first agent."""
        state = self.state(workspace)
        check_head(state.git, options.expect_head)
        return WorkBeforeHandoff(state.workspace, self.looks.changes(state.workspace, state.git))

    def snapshots(self, workspace: str | None, page: PageRequest) -> Page[Snapshot]:
        """Newest first."""
        timeline = Timeline(snapshot_files(find_workspace(workspace, self.mount), self.mount, NO_WATCH))
        remaining = timeline.newest_first()
        if page.after is not None:
            last_shown = timeline.position_of_bookmark(page.after)
            remaining = [position for position in remaining if position < last_shown]
        shown = first_page(remaining, page.limit, name=lambda position: position.bookmark)
        return Page([describe(each.name) for each in shown.items], shown.next_cursor, len(timeline.files))

    def state(self, workspace: str | None) -> State:
        """The Git state that a new handoff should record."""
        return self.looks.state(find_workspace(workspace, self.mount))

    def transcript(
        self, selection: Selection, lookup: transcripts.Lookup, *, authorized: bool
    ) -> transcripts.Excerpt:
        """A few lines of the previous agent's transcript. Nothing is read unless the user has agreed."""
        if not authorized:
            raise Problem("transcript_not_authorized", "Ask the user, then pass `authorized: true`.")
        handoff = self.looks.handoff(resolve(selection, self.mount))
        return transcripts.look_up(handoff.metadata.transcript, lookup, self._transcript_mount())

    def _transcript_mount(self) -> Mount | None:
        root, host_root = self.settings.transcript_root, self.settings.host_transcript_root
        return Mount(root, host_root, setting="PICKUP_HOST_TRANSCRIPT_ROOT") if root else None
