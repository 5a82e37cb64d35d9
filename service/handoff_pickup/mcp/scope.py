"""Which folders the tools may read, and which workspace they mean when a call names none."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from handoff_pickup.app.pickup import Pickup
from handoff_pickup.disk.disk import Disk
from handoff_pickup.disk.mount import Mount
from handoff_pickup.errors import Problem
from handoff_pickup.git.checkout import find_folders, find_top
from handoff_pickup.git.runner import GitFailure
from handoff_pickup.pathnames import HANDOFF_FOLDER, LATEST, ancestors, is_within
from handoff_pickup.settings import Settings
from handoff_pickup.workspace.discovery import linked_worktrees
from handoff_pickup.workspace.places import candidates
from handoff_pickup.workspace.resolve import find_workspace
from handoff_pickup.workspace.snapshots import snapshot_files


@dataclass(frozen=True)
class Scope:
    settings: Settings
    started_in: str

    @classmethod
    def around(cls, folder: str, settings: Settings, *, root_is_set: bool) -> "Scope":
        """Without PICKUP_ROOT, the root is the top of the working tree, or outside Git the folder itself."""
        if not root_is_set:
            settings = replace(settings, root=find_top(folder, Disk(Mount("/"))) or folder, host_root=None)
        started_in = folder if is_within(folder, settings.root) else settings.root
        return cls(replace(settings, state_dir=None, watch=False), started_in)

    @property
    def mount(self) -> Mount:
        return Mount(self.settings.root, self.settings.host_root, handoff_globs=self.settings.handoff_globs)

    @property
    def disk(self) -> Disk:
        return Disk(self.mount)

    def workspace(self, name: str | None) -> str:
        """The real path. A name that leads outside the root is an error."""
        workspace = find_workspace(name, self.disk) if name else self._nearest_workspace()
        if not self._may_follow_git(workspace):
            detail = f"The `.git` of `{self.mount.name(workspace)}` leads to a repository outside the root."
            raise Problem("outside_root", detail)
        return workspace

    @contextmanager
    def use_cases(self) -> Iterator[Pickup]:
        """New for each call, so that nothing is kept from the last one. Handoffs are read only in the root.

        Git's own folders may lie outside it, as those of a linked worktree do.
        """
        with closing(Pickup(self.settings, git_may_leave_root=True)) as pickup:
            yield pickup

    def holds_whole_tree(self, workspace: str) -> bool:
        """False if PICKUP_ROOT is only a part of the workspace's working tree."""
        return self.mount.allows(find_top(workspace, self.disk) or workspace)

    def _may_follow_git(self, workspace: str) -> bool:
        """Git may leave the root only from the tree that the user started in, or from a real linked worktree.

        Any other `.git` file could have been written to show the content of a repository outside the root.
        """
        top = find_top(workspace, self.disk)
        if top is None or top == find_top(self.started_in, self.disk):
            return True
        try:
            find_folders(top, self.disk)
        except GitFailure as failure:
            # The verdict reports any other trouble.
            return failure.trouble.cause != "outside_root" or self._is_linked_worktree(top)
        return True

    def _is_linked_worktree(self, top: str) -> bool:
        """True if `top` points to a repository outside the root, which lists it as a worktree."""
        try:
            folders = find_folders(top, Disk(Mount("/")))
        except GitFailure:
            return False
        if self.mount.allows(folders.common_dir):  # a list inside the root proves nothing
            return False
        return top in linked_worktrees(folders.common_dir, self.disk)

    def _nearest_workspace(self) -> str:
        """The first folder with a handoff, from the start upwards. Else the top of the working tree."""
        top = find_top(self.started_in, self.disk) or self.started_in
        folders = [
            folder
            for folder in ancestors(self.started_in)
            if is_within(folder, top) and self.mount.allows(folder)
        ]
        return next(filter(self._has_handoff, folders), folders[-1])

    def _has_handoff(self, folder: str) -> bool:
        return bool(
            os.path.lexists(os.path.join(folder, HANDOFF_FOLDER, LATEST))
            or snapshot_files(folder, self.disk)
            or candidates(folder, self.disk)
        )
