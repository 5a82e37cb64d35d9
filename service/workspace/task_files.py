"""The files that belong to the task, sorted by whether Git sees them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from service.facts.git import GitState, Trouble
from service.facts.task_paths import TaskPaths, folded
from service.files import is_behind_link
from service.git.folders import find_folders
from service.git.refs import head_moved_ns
from service.git.runner import GitFailure
from service.git.scan import Scan
from service.handoff.model import Mention
from service.pathnames import ancestors
from service.watching.watch import Watch
from service.workspace.locate import Located
from service.workspace.paths import Mount
from service.workspace.walk import Walk, walk_files


@dataclass(frozen=True)
class TaskFiles:
    """Paths are relative to the workspace, and never include the handoff's own file."""

    located: Located
    paths: TaskPaths
    in_git: frozenset[str] = frozenset()  # tracked, or shown by `git status`
    # Where Git sees none of the workspace's files, Pickup walks them itself.
    walk: Walk | None = None
    walked: frozenset[str] = frozenset()
    inner_heads_ns: dict[str, int] = field(default_factory=dict)  # when HEAD moved in each repository there
    inner_troubles: tuple[Trouble, ...] = ()

    @property
    def ignored(self) -> frozenset[str]:
        """The files that the handoff names outright and Git does not see."""
        return self.located.files - self.in_git

    @property
    def beyond_git(self) -> frozenset[str]:
        return self.ignored | self.walked

    @property
    def any_exists(self) -> bool:
        return bool(self.in_git or self.walked or self.located.files or self.located.folders)

    def troubles(self) -> list[Trouble]:
        troubles = list(self.inner_troubles)
        if not self.located.is_whole:
            troubles.append(Trouble("too_many_paths"))
        if self.walk and (unreadable := self.paths.touched_by(self.walk.unreadable_folders)):
            troubles.append(Trouble("unreadable_files", paths=tuple(sorted(unreadable))))
        if self.walk and not self.walk.is_whole:
            troubles.append(Trouble("too_many_files"))
        return troubles

    @staticmethod
    def named_directly(paths: Iterable[str], workspace: str) -> list[str]:
        """Leaves out a file behind a linked folder, which is covered under its other name."""
        return [path for path in paths if not is_behind_link(os.path.normpath(os.path.join(workspace, path)))]

    def meant_by(self, mentions: Iterable[Mention], workspace: str) -> tuple[str, ...]:
        """The existing files that the mentions name, by their path or by their name alone."""
        by_name = defaultdict(list)
        for path in sorted(self.in_git | self.walked):
            by_name[os.path.basename(path)].append(path)
        meant: list[str] = []
        for written in dict.fromkeys(os.path.normpath(mention.path) for mention in mentions):
            meant += [written] if written in self.located.files else by_name[written]
        return tuple(path for path in dict.fromkeys(meant) if os.path.isfile(os.path.join(workspace, path)))


def task_files_in_git(
    located: Located, scan: Scan, git: GitState, workspace: str, own_file: str | None
) -> TaskFiles:
    paths = located.task
    in_git = set(paths.select(change.path for change in git.changes))
    for top, listing in scan.listings.items():
        tracked = listing.of_task(located.task, top, workspace)
        in_git.update(tracked)
        # Fixing one of its files makes a submodule count as the task's when only its commit changes.
        if tracked and top != scan.top:
            paths = replace(paths, fixed=paths.fixed | {folded(tracked[0])})
    return TaskFiles(located, paths, frozenset(in_git - {own_file}))


def with_walked_files(
    files: TaskFiles, workspace: str, own_file: str | None, mount: Mount, watch: Watch
) -> TaskFiles:
    task = files.located.task
    could_be_anywhere = task.names or task.floating or task.globs or files.located.folders
    walk = walk_files(workspace, watch) if could_be_anywhere else Walk()
    files = replace(files, walk=walk, walked=frozenset(task.select(walk.files)) - {own_file})
    return _with_inner_repositories(files, workspace, mount, watch)


def _with_inner_repositories(files: TaskFiles, workspace: str, mount: Mount, watch: Watch) -> TaskFiles:
    """A plain folder may hold repositories. A commit or a switch in one need not touch any task file."""
    named = files.walked | files.located.files | files.located.missing
    folders = files.located.folders | {os.path.dirname(path) for path in named}
    above = {each for folder in folders if not folder.startswith("..") for each in ancestors(folder) if each}
    moved_ns, troubles = {}, []
    for folder in sorted(above):
        top = os.path.join(workspace, folder)
        if os.path.lexists(os.path.join(top, ".git")):
            try:
                moved_ns[folder] = head_moved_ns(find_folders(top, mount, watch))
            except GitFailure as failure:
                troubles.append(replace(failure.trouble, paths=(folder,)))
    # Naming something in each makes it count as the task's, without making all its files the task's.
    paths = replace(files.paths, fixed=files.paths.fixed | {folded(f"{folder}/.git") for folder in moved_ns})
    return replace(files, paths=paths, inner_heads_ns=moved_ns, inner_troubles=tuple(troubles))
