"""Says where a handoff is, when somebody asks in a subfolder or in a new worktree that has none."""

import os
from collections.abc import Iterator
from itertools import islice

from service.git.folders import find_folders, find_top
from service.git.runner import GitFailure
from service.pathnames import HANDOFF_FOLDER, LATEST, ancestors
from service.watching.watch import NO_WATCH
from service.workspace.discovery import linked_worktrees
from service.workspace.paths import Mount
from service.workspace.places import candidates

_WORKTREES_SEARCHED = 50
_WORKTREES_NAMED = 3


def hint_at_nearby_handoffs(workspace: str, mount: Mount) -> str | None:
    """A sentence for the 404. It names only what the mount allows."""
    top = find_top(workspace, NO_WATCH)
    if above := next(_holders(_folders_above(workspace, top), mount), None):
        return f"A folder above it has a handoff: {above}. Use that folder as the workspace."
    worktrees = islice(_other_worktrees(top, mount), _WORKTREES_SEARCHED) if top else iter(())
    if siblings := list(islice(_holders(worktrees, mount), _WORKTREES_NAMED)):
        return f"Another worktree of this repository has a handoff: {', '.join(siblings)}."
    return None


def _folders_above(workspace: str, top: str | None) -> Iterator[str]:
    """Nearest first, and no further than the top of the working tree."""
    for folder in ancestors(workspace):
        if folder != workspace:
            yield folder
        if folder == top:
            return


def _other_worktrees(top: str, mount: Mount) -> Iterator[str]:
    try:
        common_dir = find_folders(top, mount, NO_WATCH).common_dir
    except GitFailure:
        return
    main_tree = [os.path.dirname(common_dir)] if os.path.basename(common_dir) == ".git" else []
    trees = [*main_tree, *sorted(linked_worktrees(common_dir, mount, NO_WATCH))]
    yield from (tree for tree in trees if tree != top)


def _holders(folders: Iterator[str], mount: Mount) -> Iterator[str]:
    """Those that hold a handoff, in words."""
    for folder in filter(mount.allows, folders):
        latest = f"{HANDOFF_FOLDER}/{LATEST}"
        has_latest = os.path.isfile(mount.find(latest, folder) or "")
        if files := [latest] if has_latest else candidates(folder, mount, NO_WATCH):
            yield f"`{files[0]}` in `{mount.name(folder)}`"
