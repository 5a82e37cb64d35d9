"""Work out which handoffs the dismissals cover, and end those that a new handoff has overtaken."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from handoff_pickup.app.attempts import Attempts, moved
from handoff_pickup.app.observations import ObservationCache
from handoff_pickup.disk.files import FolderId
from handoff_pickup.errors import Problem
from handoff_pickup.store.model import Activity, Dismissal
from handoff_pickup.verdict.facts import Observation
from handoff_pickup.workspace.choosing import Placed

if TYPE_CHECKING:
    from handoff_pickup.store.claims import Store


def in_workspace(activities: Iterable[Activity], workspace: str, tree: str) -> list[Dismissal]:
    """Pick a workspace's dismissals from the activity of its tree, under each name that the tree has had."""
    return [
        each
        for activity in activities
        for each in activity.dismissals
        if moved(each.workspace, each.tree, tree) == workspace
    ]


class DismissedTasks:
    """Match dismissals with tasks. A `folder` is a workspace's real path."""

    def __init__(self, observations: ObservationCache, store: "Store") -> None:
        self._observations = observations
        self._mount = observations.mount
        self._store = store
        self._attempts = Attempts(observations, store)

    def open_in(self, folder: str) -> list[Dismissal]:
        tree = self._observations.tree_of(folder)
        activities = map(self._store.activity.of_tree, self._attempts.names_of(tree))
        return in_workspace(activities, self._mount.name(folder), tree)

    def keys_in(self, folder: str) -> frozenset[str]:
        """Collect the keys of one workspace's dismissed handoffs, in whichever worktree they lie."""
        if not self._store.dismissals.is_any_open():
            return frozenset()
        folders = {folder, *(each.file.folder for each in self._tasks_across_worktrees(folder))}
        return frozenset().union(*(each.keys for other in folders for each in self.open_in(other)))

    def keys(self, folders: Iterable[str]) -> dict[str, frozenset[str]]:
        """Map each workspace's name to those keys. A workspace that was moved is looked for in `folders`."""
        keys = self._store.dismissals.keys()
        noted = self._store.dismissals.inodes() if keys else {}
        if astray := {inode for tree, inode in noted.items() if inode != self._inode_of(tree)}:
            for folder in folders:
                if self._inode_of(self._observations.tree_of(folder)) in astray:
                    keys[self._mount.name(folder)] = self.keys_in(folder)
        for name, own in list(keys.items()):
            folder = self._mount.path(name)
            # A task's branch may have gone to another worktree since it was dismissed.
            for home in {each.home for each in self._tasks_across_worktrees(folder)} - {folder}:
                other = self._mount.name(home)
                keys[other] = keys.get(other, own) | own
        return keys

    def _tasks_across_worktrees(self, folder: str) -> Sequence[Placed]:
        """List the workspace's tasks, unless its repository has only one worktree or they cannot be read."""
        disk = self._observations.disk
        with suppress(Problem):
            git = os.path.join(self._mount.path(self._observations.tree_of(folder)), ".git")
            if disk.exists(os.path.join(git, "worktrees") if disk.is_folder(git) else git):
                return self._observations.tasks.of(folder).here
        return ()

    def _inode_of(self, tree: str) -> str | None:
        folder = self._observations.disk.signature(self._mount.path(tree))
        return str(folder.inode) if isinstance(folder, FolderId) else None

    def other_worktrees_of(self, seen: Observation) -> list[tuple[str, str]]:
        """Name each other workspace that has this task's branch or its handoff, with its working tree."""
        recorded, git = seen.handoff.metadata.git, seen.facts.git
        is_of_another_branch = recorded and git and recorded.branch not in (None, git.branch)
        if is_of_another_branch or (seen.path or "").startswith("../"):
            folder = self._mount.path(seen.workspace)
            if task := _task_called(seen.task, self._tasks_across_worktrees(folder)):
                others = sorted({task.home, task.file.folder} - {folder})
                return [(self._mount.name(each), self._observations.tree_of(each)) for each in others]
        return []

    def covering(self, seen: Observation, dismissals: list[Dismissal]) -> Dismissal | None:
        """Find the dismissal of this handoff, or of a later one of its task."""
        if own := next((each for each in dismissals if each.keys & seen.keys), None):
            return own
        folder = self._mount.path(seen.workspace)
        of_its_task = [self.as_it_stands(each, folder) for each in dismissals if each.task == seen.task]
        standing = (each for each in of_its_task if each.status == "standing")
        return next(standing, None) if seen.validation.has("superseded") else None

    def as_it_stands(self, dismissal: Dismissal, folder: str) -> Dismissal:
        """Call a dismissal lapsed if its task has another handoff, and end it if that one is here to stay."""
        if dismissal.status != "standing":
            return dismissal
        try:
            tasks = self._observations.tasks.of(folder)
        except Problem:
            return dismissal
        task = _task_called(dismissal.task, tasks.here)
        if task is None or not task.file.gist.keys or task.file.gist.keys & dismissal.keys:
            return dismissal
        # The dismissed handoff may come back: Git may hold it on its own branch, or an editor be saving it.
        is_whole = task.file.gist.next_step is not None or not task.file.is_open
        if is_whole and tasks.own.branch == dismissal.branch:
            return self._store.dismissals.end(dismissal.id, "overtaken")
        return replace(dismissal, status="lapsed")


def _task_called(name: str | None, tasks: Sequence[Placed]) -> Placed | None:
    return next((each for each in tasks if each.file.name == name), None)
