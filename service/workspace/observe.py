"""One look at a workspace: gathers every fact that a verdict needs, so that judging it needs no disk."""

import os
from dataclasses import replace
from itertools import chain

from service.digests import digest_of
from service.facts.git import GitState, Trouble
from service.facts.observation import Facts, Observation, Timing
from service.facts.task_paths import TaskPaths, folded
from service.files import is_behind_link
from service.git.checkout import find_top
from service.git.history import read_history, stashed_since
from service.git.runner import GitFailure
from service.git.scan import Scan, Scanner
from service.handoff.model import Handoff, RecordedGit, Validation
from service.handoff.validation import validate
from service.pathnames import Rebase, is_within
from service.watching.watch import Watch
from service.workspace.paths import Mount
from service.workspace.resolve import Target, find_copy, read_document
from service.workspace.task_files import Located, locate, walk_files, with_local_paths
from service.workspace.timing import Clock


def observe(target: Target, scanner: Scanner, watch: Watch) -> Observation:
    workspace, mount = target.workspace, scanner.mount
    document = read_document(target, mount, watch)
    handoff = with_local_paths(document.handoff, workspace, mount)
    validation = validate(handoff, document.around)
    path = target.path and os.path.relpath(target.path, workspace)
    own_path = path or find_copy(document.handoff.text, workspace, mount, watch)
    mentions = [mention for mention in handoff.body.mentions if mention.path != own_path]
    located = locate(mentions, workspace, mount, watch)
    top = find_top(workspace, watch)
    look = _Look(workspace, own_path, handoff, document.written_ns, located, watch)
    facts = look.with_git(top, scanner) if top else look.without_git()
    return Observation(
        workspace=mount.name(workspace),
        tree=tree_name(workspace, top, mount),
        path=path,
        own_file=own_path,
        source=target.source,
        written_ns=document.written_ns,
        handoff=handoff,
        validation=validation,
        facts=facts,
        state_id=_state_id(handoff, validation, facts),
    )


def tree_name(workspace: str, top: str | None, mount: Mount) -> str:
    return mount.name(top if top and mount.allows(top) else workspace)


class _Look:
    def __init__(
        self,
        workspace: str,
        own_path: str | None,
        handoff: Handoff,
        written_ns: int | None,
        located: Located,
        watch: Watch,
    ) -> None:
        self.workspace = workspace
        self.own_path = own_path
        self.handoff = handoff
        self.recorded = handoff.metadata.git or RecordedGit()
        self.written_ns = written_ns
        self.located = located
        self.watch = watch
        self.clock = None if written_ns is None else Clock(workspace, written_ns, watch)

    def with_git(self, top: str, scanner: Scanner) -> Facts:
        recorded = self.recorded
        task, history, stashed = self.located.task, None, False
        try:
            with scanner.open(top, self.watch) as checkout:
                scan = scanner.scan(checkout, self.watch)
                git, troubles = scan.state(self.workspace, without=self.own_path)
                if recorded.head and not (git.head or "").startswith(recorded.head.lower()):
                    rebase = Rebase(top, self.workspace)
                    history = read_history(checkout, recorded.head.lower(), git.head, rebase, self.watch)
                if recorded.dirty and git.dirty is False:
                    stashed = stashed_since(checkout, (self.written_ns or 0) // 10**9)
        except GitFailure as failure:
            return self._facts(set(), self.located.files, [failure.trouble], in_git=True)

        known = set(task.select(change.path for change in git.changes))
        for folder, listing in scan.listings.items():
            files = listing.of_task(task, folder, self.workspace)
            known.update(files)
            if files and folder != top:  # a submodule that moves takes the task's files along
                task = replace(task, fixed=task.fixed | {folded(files[0])})
        known.discard(self.own_path or "")
        ignored, timing = self.located.files - known, None
        if self.clock and recorded.fingerprint:  # it covers only what Git sees
            timing = Timing(tuple(sorted(self.clock.edited(filter(self._is_direct, ignored)))))
        elif self.clock and recorded.dirty is not None:
            timing = self._timing(self.clock, scan, git, task, known, ignored)
        if ignored_whole := self._is_ignored_whole(scan, git):
            found, by_time, unwalked = self._by_time_alone()
            ignored |= found
            timing = by_time and by_time | (timing or Timing())
            troubles += unwalked
        facts = replace(self._facts(known, ignored, troubles, in_git=True), task=task)
        was_there = bool(history and task.touched_by(history.paths or ()))
        return replace(
            facts,
            anchored=facts.anchored or was_there,
            ignored_whole=ignored_whole,
            git=git,
            history=history,
            stashed=stashed,
            timing=timing,
        )

    def _is_direct(self, path: str) -> bool:
        """Git knows a file behind a linked folder by its other name, which is checked too."""
        return not is_behind_link(os.path.normpath(os.path.join(self.workspace, path)))

    def _is_ignored_whole(self, scan: Scan, git: GitState) -> bool:
        """As a project is below a home folder that is a repository of dotfiles."""
        if self.workspace == scan.top or any(not change.path.startswith("../") for change in git.changes):
            return False
        own = os.path.relpath(self.workspace, scan.top)
        return not any(is_within(folder, own) for folder in scan.listings[scan.top].folders)

    def _timing(
        self, clock: Clock, scan: Scan, git: GitState, task: TaskPaths, known: set[str], ignored: set[str]
    ) -> Timing:
        hidden = set(task.select(change.path for change in git.changes if change.kind == "hidden"))
        changes = [change for change in git.changes if change.kind == "seen" or change.path in hidden]
        deleted = {change.path for change in changes if change.status == "deleted"}
        if not (git.dirty and self.recorded.dirty):
            # Git says nothing about these, so time is all there is even in a clean tree.
            removed = (path for path in deleted & hidden if clock.folder_changed(os.path.dirname(path)))
            return Timing(tuple(sorted(clock.edited(hidden | ignored))), tuple(sorted(removed)))
        dirty = {change.path for change in changes}
        doubtful = {change.path for change in git.changes if change.kind == "doubtful"}
        submodules = {os.path.relpath(folder, self.workspace): ns for folder, ns in scan.moved_ns.items()}
        edited = set(clock.edited((known | ignored | dirty) - doubtful - submodules.keys()))
        edited |= {path for path in dirty & submodules.keys() if submodules[path] > (self.written_ns or 0)}
        folders = chain(map(os.path.dirname, dirty), scan.folders(self.workspace))
        return clock.check(self.located, known | ignored, edited, deleted, folders)

    def without_git(self) -> Facts:
        known, timing, troubles = self._by_time_alone()
        return replace(self._facts(known, known | self.located.files, troubles, in_git=False), timing=timing)

    def _by_time_alone(self) -> tuple[set[str], Timing | None, list[Trouble]]:
        """Where Git vouches for nothing: the task's files on the disk, and what their times say."""
        located, timing = self.located, None
        walked, troubles = self._walk()
        known = set(located.task.select(walked)) - {self.own_path or ""}
        if self.clock:
            edited = set(self.clock.edited(known | located.files))
            timing = self.clock.check(located, known, edited, set(), map(os.path.dirname, walked))
        return known, timing, troubles

    def _walk(self) -> tuple[list[str], list[Trouble]]:
        task, troubles = self.located.task, []
        if not (task.names or task.floating or task.globs or self.located.folders):
            return [], []
        files, unreadable, is_whole = walk_files(self.workspace, self.watch)
        if unreadable := task.touched_by(unreadable):
            troubles.append(Trouble("unreadable_files", paths=tuple(sorted(unreadable))))
        if not is_whole:
            troubles.append(Trouble("too_many_files"))
        return files, troubles

    def _facts(
        self, known: set[str], beyond_git: set[str], troubles: list[Trouble], *, in_git: bool
    ) -> Facts:
        located = self.located
        if self.clock and self.clock.unreadable:
            troubles = [*troubles, Trouble("unreadable_files", paths=tuple(sorted(self.clock.unreadable)))]
        by_name: dict[str, list[str]] = {}
        for path in sorted(known):
            by_name.setdefault(os.path.basename(path), []).append(path)
        named = (
            os.path.normpath(mention.path) for mention in self.handoff.body.mentions if mention.read_first
        )
        existing = [
            path
            for name in named
            for path in ([name] if name in located.files else by_name.get(name, ()))
            if os.path.isfile(os.path.join(self.workspace, path))
        ]
        return Facts(
            task=located.task,
            anchored=bool(known or beyond_git or located.files or located.folders),
            existing=tuple(dict.fromkeys(existing)),
            beyond_git=tuple(sorted(Clock(self.workspace, 0).edited(beyond_git).items())),
            in_git=in_git,
            troubles=tuple(troubles),
        )


def _state_id(handoff: Handoff, validation: Validation, facts: Facts) -> str:
    """Holds nothing that depends on the options or on where the workspace is mounted."""
    git, timing, history = facts.git, facts.timing or Timing(), facts.history
    return digest_of(
        [
            handoff.text,
            [finding.code for finding in validation.findings],
            git and (git.branch, git.head, git.operations),
            *(
                (change.path, change.status, change.digest, change.kind)
                for change in (git.changes if git else ())
            ),
            history and (history.relation, history.paths is None),
            facts.beyond_git,
            timing.edited,
            timing.maybe_removed,
            [(trouble.cause, trouble.paths) for trouble in facts.troubles],
            (facts.in_git, facts.anchored, facts.stashed),
        ]
    )[:32]
