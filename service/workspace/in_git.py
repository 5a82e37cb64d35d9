"""Gathers the facts about a workspace that lies in a working tree."""

import os
import time
from dataclasses import replace
from functools import cached_property

from service import limits
from service.facts.baseline import Baseline, BranchFate
from service.facts.git import GitState, History
from service.facts.observation import Facts
from service.facts.record import Record
from service.git.history import read_history
from service.git.line_endings import seems_to_lack_autocrlf
from service.git.merged import branch_fate
from service.git.scan import Scan, ScanOf
from service.git.stash import was_stashed_since
from service.handoff.model import means_detached
from service.pathnames import Rebase, is_agent_path
from service.workspace.edit_times import EditTimes
from service.workspace.file_states import read_file_states
from service.workspace.past_files import may_have_held
from service.workspace.provenance import Provenance
from service.workspace.record_file import RecordFile
from service.workspace.subject import Subject
from service.workspace.task_files import TaskFiles, task_files_in_git
from service.workspace.uncommitted import UncommittedWork
from service.workspace.unreported import with_unstamped_edits


class InGit:
    """Its methods run Git, and so may raise GitFailure."""

    def __init__(self, subject: Subject, scan: Scan, scan_of: ScanOf) -> None:
        self._subject = subject
        self._scan = scan
        self._to_workspace = Rebase(scan.top, subject.workspace)
        self.provenance = Provenance(subject, scan, scan_of)

    def written_ns(self, record: Record | None) -> int | None:
        """A record remembers the time, so that touching the handoff changes nothing."""
        by_file = self.provenance.written_ns
        return min(by_file, record.written_ns) if record and by_file is not None else by_file

    def facts(self, record: Record | None) -> Facts:
        written_ns = self.written_ns(record)
        subject, origin = self._subject, self.provenance.origin
        git = self._state
        baseline = self.provenance.baseline(git, record)
        history = self._history(self._subject.recorded.head or _commit_of(baseline), git)
        inferred_history = None
        if history and history.relation == "unknown" and not record:
            inferred = self.provenance.inferred(git)
            if inferred.since and inferred.since.commit:
                baseline, inferred_history = inferred, self._history(inferred.since.commit, git)
        committed = frozenset(
            path for each in (history, inferred_history) if each for path in each.paths or ()
        )
        is_made_here = origin is not None and origin.is_made_here
        # Uploaded text has no file, but it has a time if it is a copy of one that was committed here.
        times = subject.edit_times(written_ns or (origin.committed_ns if origin and is_made_here else None))
        files = self._task_files(git)
        work = UncommittedWork(
            subject.workspace,
            subject.recorded,
            files,
            self._scan,
            git,
            subject.own_file,
            has_arrived_by_git=origin is not None and not is_made_here,
            committed_since=frozenset(
                path for path in committed if path != subject.own_file and not is_agent_path(path)
            ),
            times=times,
            watch=subject.watch,
        )
        facts = subject.compared(files, work.compare(record), times)
        return replace(
            facts,
            anchored=facts.anchored or bool(facts.task.touched_by(committed)),  # a removed file was real too
            in_git=True,
            git=git,
            baseline=baseline,
            history=history,
            inferred_history=inferred_history,
            branch_fate=self._branch_fate(baseline, history, git),
            stashed=not record and self._stashed(git, written_ns),
            lacks_autocrlf=seems_to_lack_autocrlf(self._scan),
            troubles=(*self._scan.troubles(self._subject.workspace), *facts.troubles),
        )

    def record_of(self, facts: Facts, written_ns: int | None) -> Record | None:
        """The state that `facts` were gathered from. None if it is too large, or has changed meanwhile."""
        git, since = facts.git, facts.baseline.since
        if not git or not since or written_ns is None or len(git.changes) > limits.RECORDED_PATHS:
            return None
        workspace, files = self._subject.workspace, self._task_files(git)
        seconds = self._scan.checkout.runner.timeout_seconds
        states = read_file_states(workspace, git, files, seconds, self._subject.watch)
        # The scan read the other files before their times were checked. These were read only now.
        read_late = [path for path, state in states.by_path.items() if state.is_ignored]
        if states.unread or EditTimes(workspace, written_ns).edited(
            files.named_directly(read_late, workspace)
        ):
            return None
        inferred_commit = since.commit if facts.baseline.rests_on_the_commit else None
        return Record(git.branch, git.head, states.by_path, written_ns, time.time_ns(), inferred_commit)

    def record_beside(self) -> Record | None:
        """The one that `pickup write` left beside the snapshot, if it is sound and was taken here.

        A clone lacks the writer's ignored files, so against a record that Git brought they would seem lost.
        """
        subject = self._subject
        file = RecordFile(subject.handoff, subject.workspace, self._scan.top, subject.mount)
        path = file.find(subject.watch)
        record = file.read(path) if path else None
        if not path or not record or self.provenance.has_arrived_by_git or self.provenance.git_brought(path):
            return None
        return record

    def agrees_with_the_handoff(self, facts: Facts) -> bool:
        """True if the recorded commit is in this repository, or the handoff is committed here."""
        is_unknown = facts.history is not None and facts.history.relation == "unknown"
        return bool(self._subject.recorded.head and not is_unknown) or self.provenance.origin is not None

    def may_know_a_file_of(self, subject: Subject, git: GitState) -> bool:
        """A file that was deleted counts too."""
        files = self._files_of(subject, git)
        if files.any_exists or files.troubles():
            return True
        return may_have_held(self._scan, subject.workspace, subject.located.missing)

    @cached_property
    def _state(self) -> GitState:
        subject = self._subject
        scan = with_unstamped_edits(self._scan, subject.located, subject.workspace)
        return scan.state(subject.workspace, subject.own_file)

    def _task_files(self, git: GitState) -> TaskFiles:
        return self._files_of(self._subject, git)

    def _files_of(self, subject: Subject, git: GitState) -> TaskFiles:
        files = task_files_in_git(subject.located, self._scan, git, subject.workspace, subject.own_file)
        return subject.with_walked(files) if self._git_sees_nothing_here else files

    @cached_property
    def _git_sees_nothing_here(self) -> bool:
        """Example: `~/shop`, where `~` is a repository that ignores it."""
        workspace = self._subject.workspace
        if workspace == self._scan.top or self._scan.tracks_anything_in(workspace):
            return False
        changed = map(self._to_workspace, self._scan.status.changes)
        return all(path.startswith("../") or path == self._subject.own_file for path in changed)

    def _history(self, base: str | None, git: GitState) -> History | None:
        if not base or (git.head or "").startswith(base.lower()):
            return None
        return read_history(
            self._scan.checkout, base.lower(), git.head, self._to_workspace, self._subject.watch
        )

    def _branch_fate(self, baseline: Baseline, history: History | None, git: GitState) -> BranchFate:
        recorded = self._subject.recorded.branch
        was = ((baseline.branch if recorded is None else recorded) or "").removeprefix("refs/heads/")
        if means_detached(was) or was == git.branch or git.operations:  # a rebase detaches HEAD for a while
            return BranchFate()
        own_file = self._subject.own_file and os.path.normpath(self._subject.own_file)

        def is_work(path: str) -> bool:
            return not is_agent_path(path) and self._to_workspace(path) != own_file

        fate = branch_fate(self._scan, was, history, is_work, self._subject.watch)
        # The handoff's own commit is on the present branch wherever the handoff is, so that shows no merge.
        is_first_hand = baseline.since is not None and not baseline.rests_on_the_commit
        return fate if is_first_hand or baseline.branch else replace(fate, is_merged=False)

    def _stashed(self, git: GitState, written_ns: int | None) -> bool:
        recorded, seconds = self._subject.recorded, (written_ns or 0) // 10**9
        if not recorded.dirty or git.dirty is not False:
            return False
        branch = git.branch if recorded.branch is None else recorded.branch.removeprefix("refs/heads/")
        branch = None if means_detached(branch or "") else branch
        head = (recorded.head or "").lower()
        return was_stashed_since(self._scan.checkout, branch, head, seconds, self._subject.watch)


def _commit_of(baseline: Baseline) -> str | None:
    return baseline.since.commit if baseline.since else None
