"""One look at a workspace: gathers every fact that a verdict needs, so that judging it needs no disk."""

import os
from dataclasses import dataclass, replace

from service.facts.git import GitState, History, Trouble
from service.facts.observation import Facts, FileTime, Observation
from service.git.folders import find_top
from service.git.history import read_history, stashed_since
from service.git.runner import GitFailure
from service.git.scan import Scan, ScanOf
from service.handoff.model import Handoff, RecordedGit
from service.handoff.validation import validate
from service.pathnames import Rebase
from service.watching.watch import Watch
from service.workspace.document import DocumentReader
from service.workspace.edit_times import EditTimes
from service.workspace.evidence import compare_uncommitted
from service.workspace.evidence.scene import Scene
from service.workspace.finding import choose
from service.workspace.locate import Located, locate, with_local_paths
from service.workspace.parsed import Parser
from service.workspace.paths import Mount
from service.workspace.resolve import Target
from service.workspace.task_files import TaskFiles, task_files_in_git, with_walked_files


def observe(target: Target, mount: Mount, parse: Parser, scan_of: ScanOf, watch: Watch) -> Observation:
    workspace = target.workspace
    choice = choose(target, mount, scan_of, watch)
    target = choice.target
    reader = DocumentReader(workspace, mount, parse, watch)
    document = reader.read(target)
    handoff = with_local_paths(document.handoff, workspace, mount)
    around = replace(document.around, other_workspace=reader.other_workspace(handoff))
    path = target.path and os.path.relpath(target.path, workspace)
    own_file = path or reader.find_copy(handoff.text)
    located = locate(
        (each for each in handoff.body.mentions if each.path != own_file), workspace, mount, watch
    )
    look = _Look(workspace, own_file, handoff, document.written_ns, located, watch)
    top = find_top(workspace, watch)
    return Observation(
        workspace=mount.name(workspace),
        tree=tree_name(workspace, top, mount),
        path=path,
        own_file=own_file,
        source=target.source,
        written_ns=document.written_ns,
        handoff=handoff,
        validation=validate(handoff, around),
        facts=look.in_git(scan_of(top)) if top else look.outside_git(),
        alternatives=choice.alternatives,
        is_guess=choice.is_guess,
    )


def tree_name(workspace: str, top: str | None, mount: Mount) -> str:
    """The working tree that a claim on the workspace covers."""
    return mount.name(top if top and mount.allows(top) else workspace)


@dataclass(frozen=True)
class _Look:
    workspace: str
    own_file: str | None
    handoff: Handoff
    written_ns: int | None
    located: Located
    watch: Watch

    @property
    def _recorded(self) -> RecordedGit:
        return self.handoff.metadata.git or RecordedGit()

    def outside_git(self) -> Facts:
        files = with_walked_files(
            TaskFiles(self.located, self.located.task), self.workspace, self.own_file, self.watch
        )
        return self._compared(files)

    def in_git(self, scan: Scan | Trouble) -> Facts:
        if isinstance(scan, Trouble):
            return self._git_unreadable(scan)
        git = scan.state(self.workspace, without=self.own_file)
        try:
            history, stashed = self._history(scan, git), self._stashed(scan, git)
        except GitFailure as failure:
            return self._git_unreadable(failure.trouble)
        files = task_files_in_git(self.located, scan, git, self.workspace, self.own_file)
        if self._git_sees_nothing_here(scan, git):
            files = with_walked_files(files, self.workspace, self.own_file, self.watch)
        facts = self._compared(files, scan, git)
        # A task file that a later commit removed was real too.
        was_there = bool(history and files.paths.touched_by(history.paths or ()))
        return replace(
            facts,
            anchored=facts.anchored or was_there,
            in_git=True,
            git=git,
            history=history,
            stashed=stashed,
            troubles=(*scan.troubles(self.workspace), *facts.troubles),
        )

    def _git_unreadable(self, trouble: Trouble) -> Facts:
        facts = self._about(TaskFiles(self.located, self.located.task))
        return replace(facts, in_git=True, troubles=(trouble,))

    def _history(self, scan: Scan, git: GitState) -> History | None:
        recorded = (self._recorded.head or "").lower()
        if (git.head or "").startswith(recorded):
            return None
        return read_history(scan.checkout, recorded, git.head, Rebase(scan.top, self.workspace), self.watch)

    def _stashed(self, scan: Scan, git: GitState) -> bool:
        became_clean = bool(self._recorded.dirty) and git.dirty is False
        return became_clean and stashed_since(scan.checkout, (self.written_ns or 0) // 10**9)

    def _git_sees_nothing_here(self, scan: Scan, git: GitState) -> bool:
        """Example: `~/shop`, where `~` is a repository that ignores it."""
        if self.workspace == scan.top or any(not change.path.startswith("../") for change in git.changes):
            return False
        return not scan.tracks_anything_in(self.workspace)

    def _compared(self, files: TaskFiles, scan: Scan | None = None, git: GitState | None = None) -> Facts:
        times = None if self.written_ns is None else EditTimes(self.workspace, self.written_ns, self.watch)
        comparison = compare_uncommitted(Scene(self.workspace, self._recorded, files, times, scan, git))
        troubles = files.troubles()
        if times and times.unreadable:
            troubles.append(Trouble("unreadable_files", paths=tuple(sorted(times.unreadable))))
        return replace(self._about(files), uncommitted=comparison, troubles=tuple(troubles))

    def _about(self, files: TaskFiles) -> Facts:
        """The facts that need no comparison."""
        times = EditTimes(self.workspace, since_ns=0)
        changed = {path: times.changed_ns(path) for path in sorted(files.beyond_git)}
        to_read_first = (mention for mention in self.handoff.body.mentions if mention.read_first)
        return Facts(
            task=files.paths,
            anchored=files.any_exists,
            existing=files.meant_by(to_read_first, self.workspace),
            beyond_git=tuple(FileTime(path, time) for path, time in changed.items() if time),
        )
