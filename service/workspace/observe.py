"""One look at a workspace: gathers every fact that a verdict needs, so that judging it needs no disk."""

import os
import time
from dataclasses import replace

from service.facts.git import Trouble
from service.facts.observation import Facts, Observation
from service.facts.record import Record
from service.files import real
from service.git.folders import find_top
from service.git.runner import GitFailure
from service.git.scan import Scan, ScanOf
from service.handoff.validation import validate
from service.watching.watch import Watch
from service.workspace.document import DocumentReader
from service.workspace.finding import choose
from service.workspace.in_git import InGit
from service.workspace.locate import locate, with_local_paths
from service.workspace.parsed import Parser
from service.workspace.paths import Mount
from service.workspace.resolve import Target
from service.workspace.subject import Subject
from service.workspace.ties import files_missing_if_foreign
from service.workspace.unreported import files_to_recheck, real_paths, was_written_since


class Look:
    """Reads the handoff and gets Git's scan. `observation` compares the two, with or without a record."""

    def __init__(self, target: Target, mount: Mount, parse: Parser, scan_of: ScanOf, watch: Watch) -> None:
        self._looked_at = time.time()
        self._choice = choose(target, mount, scan_of, watch)
        target, workspace = self._choice.target, target.workspace
        reader = DocumentReader(workspace, mount, parse, scan_of, watch)
        document = reader.read(target)
        self.handoff = with_local_paths(document.handoff, workspace, mount)
        self._around = replace(document.around, other_workspace=reader.other_workspace(self.handoff))
        self._inherited = document.series.inherited()
        self._path = target.path and os.path.relpath(target.path, workspace)
        named = document.own_path
        own_file = named and _as_git_knows_it(named, workspace)
        self._mentions = [each for each in self.handoff.body.mentions if each.path not in (named, own_file)]
        located = locate(self._mentions, workspace, mount, watch)
        self._subject = Subject(workspace, mount, self.handoff, own_file, document.written_ns, located, watch)
        self.workspace = mount.name(workspace)
        top = find_top(workspace, watch)
        self._tree = tree_name(workspace, top, mount)
        self._scan_of = scan_of
        self._scan = scan_of(top) if top else None
        self._in_git = InGit(self._subject, self._scan, scan_of) if isinstance(self._scan, Scan) else None

    def outdated_scan(self) -> Scan | None:
        """Has the task's files rechecked from now on. Returns Git's scan if it missed a write to one."""
        scan, subject = self._scan, self._subject
        if not isinstance(scan, Scan):
            return None
        paths = files_to_recheck(subject.located, scan, subject.workspace)
        subject.watch.recheck(paths)
        return scan if any(was_written_since(scan, path) for path in paths) else None

    @property
    def can_use_a_record(self) -> bool:
        return not isinstance(self._scan, Trouble) and not self.handoff.later_version

    @property
    def is_first_hand(self) -> bool:
        """True if the handoff was written in this workspace, as far as Git can tell."""
        if self._in_git is None or self._path is None:
            return False
        return not self._in_git.provenance.has_arrived_by_git

    def backdate(self, written_ns: int) -> None:
        """Go by an earlier time than the file's, which a correction or a `touch` has renewed."""
        if written_ns < (self._subject.written_ns or 0):
            self._subject = replace(self._subject, written_ns=written_ns)
            if isinstance(self._scan, Scan):
                self._in_git = InGit(self._subject, self._scan, self._scan_of)

    def observation(self, record: Record | None = None) -> Observation:
        missing: tuple[str, ...] = ()
        try:
            facts = self._facts(record)
            written_ns = self._in_git.written_ns(record) if self._in_git else self._subject.written_ns
            missing = files_missing_if_foreign(self._subject, self._mentions, self._in_git, facts)
        except GitFailure as failure:
            facts, written_ns = self._subject.facts_if_git_fails(failure.trouble), self._subject.written_ns
        beyond_git = (each.path for each in facts.beyond_git)
        self._subject.watch.recheck(real_paths(beyond_git, self._subject.workspace))
        return Observation(
            workspace=self.workspace,
            tree=self._tree,
            path=self._path,
            own_file=self._subject.own_file,
            source=self._choice.target.source,
            written_ns=written_ns,
            handoff=self.handoff,
            validation=validate(self.handoff, replace(self._around, missing_work=missing)),
            facts=facts,
            alternatives=self._choice.alternatives,
            is_guess=self._choice.is_guess,
            inherited=self._inherited,
            looked_at=self._looked_at,
            scanned_at=self._scan.made_at if isinstance(self._scan, Scan) else self._looked_at,
        )

    def record_of(self, seen: Observation, written_ns: int | None = None) -> Record | None:
        """`written_ns` is for a handoff that is not in a file yet."""
        if self._in_git is None:
            return None
        return self._in_git.record_of(seen.facts, written_ns or self._in_git.provenance.written_ns)

    def record_beside(self) -> Record | None:
        """An upload has none."""
        try:
            return self._in_git.record_beside() if self._in_git and self._path else None
        except GitFailure:
            return None  # the observation asks Git again, and reports the trouble

    def _facts(self, record: Record | None) -> Facts:
        if self._in_git:
            return self._in_git.facts(record)
        if self._scan is None or isinstance(self._scan, Scan):
            return self._subject.facts_outside_git()
        return self._subject.facts_if_git_fails(self._scan)


def tree_name(workspace: str, top: str | None, mount: Mount) -> str:
    """The working tree that a claim on the workspace covers."""
    return mount.name(top if top and mount.allows(top) else workspace)


def _as_git_knows_it(path: str, workspace: str) -> str:
    """Git shows a file behind a linked folder under the name that the link leads to."""
    folder, name = os.path.split(os.path.join(workspace, path))
    return os.path.relpath(os.path.join(real(folder) or folder, name), workspace)
