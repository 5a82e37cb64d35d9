"""One look at a workspace: gathers every fact that a verdict needs, so that judging it needs no disk."""

import os
from dataclasses import replace

from service.handoff.model import Handoff, RecordedGit, Validation
from service.handoff.validation import validate
from service.workspace.checkout import find_top
from service.workspace.history import read_history, stashed_since
from service.workspace.index import Rebase
from service.workspace.model import Change, Facts, GitFailure, Observation, Timing, Trouble, digest_of
from service.workspace.paths import Mount
from service.workspace.resolve import Target, read_document
from service.workspace.scan import Scanner
from service.workspace.task_files import Located, locate, walk_files, with_local_paths
from service.workspace.task_paths import folded
from service.workspace.timing import Clock
from service.workspace.watch import Watch


def observe(target: Target, scanner: Scanner, watch: Watch) -> Observation:
    workspace, mount = target.workspace, scanner.mount
    document = read_document(target, mount, watch)
    handoff = with_local_paths(document.handoff, workspace, mount)
    validation = validate(handoff, document.around)
    own_path = target.path and os.path.relpath(target.path, workspace)
    mentions = [mention for mention in handoff.body.mentions if mention.path != own_path]
    located = locate(mentions, workspace, mount, watch)
    top = find_top(workspace, watch)
    look = _Look(workspace, own_path, handoff, document.written_ns, located, watch)
    facts = look.with_git(top, scanner) if top else look.without_git()
    return Observation(
        workspace=mount.name(workspace),
        tree=tree_name(workspace, top, mount),
        path=own_path,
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
        self.written_ns = written_ns
        self.located = located
        self.watch = watch
        self.clock = None if written_ns is None else Clock(workspace, written_ns)

    def with_git(self, top: str, scanner: Scanner) -> Facts:
        recorded = self.handoff.metadata.git or RecordedGit()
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
        timing = None
        if self.clock and recorded.dirty is not None and not recorded.fingerprint:
            hidden = set(task.select(change.path for change in git.changes if change.kind == "hidden"))
            changes = [change for change in git.changes if change.kind == "seen" or change.path in hidden]
            # Git says nothing about an ignored file, so time is all there is even in a clean tree.
            ignored = self.located.files - known
            if recorded.dirty and git.dirty:
                doubtful = {change.path for change in git.changes if change.kind == "doubtful"}
                submodules = {os.path.relpath(folder, self.workspace) for folder in scan.listings}
                files_now = (known | ignored | {change.path for change in changes}) - doubtful - submodules
                timing = self._timing(self.clock, files_now, changes, known)
            else:
                gone = [
                    change.path for change in changes if change.path in hidden and change.status == "deleted"
                ]
                removed = [path for path in gone if self.clock.folder_changed(os.path.dirname(path))]
                timing = Timing(tuple(sorted(self.clock.edited(hidden | ignored))), tuple(removed))
        facts = replace(self._facts(known, self.located.files - known, troubles, in_git=True), task=task)
        was_there = bool(history and task.touched_by(history.paths or ()))
        return replace(
            facts,
            anchored=facts.anchored or was_there,
            git=git,
            history=history,
            stashed=stashed,
            timing=timing,
        )

    def without_git(self) -> Facts:
        located, troubles = self.located, []
        task = located.task
        known: set[str] = set()
        if task.names or task.floating or task.globs or located.folders:
            files, unreadable, is_whole = walk_files(self.workspace, self.watch)
            known = set(task.select(files)) - {self.own_path or ""}
            if unreadable := task.touched_by(unreadable):
                troubles.append(Trouble("unreadable_files", paths=tuple(sorted(unreadable))))
            if not is_whole:
                troubles.append(Trouble("too_many_files"))
        timing = self._timing(self.clock, known | located.files, [], known) if self.clock else None
        return replace(self._facts(known, known | located.files, troubles, in_git=False), timing=timing)

    def _timing(self, clock: Clock, files: set[str], changes: list[Change], known: set[str]) -> Timing:
        located, task = self.located, self.located.task
        edited = clock.edited(files)
        task_folders = {os.path.dirname(path) for path in known | located.files}
        found_names = {folded(os.path.basename(path)) for path in known}
        gone = {change.path for change in changes if change.status == "deleted"}
        gone |= {path for path in located.missing if folded(path) not in found_names}
        removed = {
            path
            for path in gone
            # A bare name may have lain beside any of the task's files.
            for folder in ({"", *task_folders} if path in task.names else {os.path.dirname(path)})
            if clock.folder_changed(folder)
        }
        # An untracked file that vanishes from one of the task's folders leaves no other trace.
        explained = {os.path.dirname(path) for path in (*edited, *removed)}
        watched = located.folders | {folder for folder in task_folders if task.covers_folder(folder)}
        if task.globs:
            by_glob = replace(task, fixed=frozenset(), names=frozenset(), floating=frozenset())
            watched |= {os.path.dirname(path) for path in by_glob.select(known)}
            watched |= {os.path.dirname(glob.partition("*")[0]) for glob in task.globs if ".." not in glob}
        for folder in watched - explained:
            self.watch.folder(os.path.join(self.workspace, folder))
            if clock.folder_changed(folder):
                removed.add(f"{folder or '.'}/")
        return Timing(tuple(sorted(edited)), tuple(sorted(removed)))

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
            anchored=bool(known or located.files or located.folders),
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
