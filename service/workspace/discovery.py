"""Finds the workspaces under the root."""

import os

from service.files import read_small
from service.pathnames import HANDOFF_FOLDER
from service.watching.watch import Watch
from service.workspace.paths import Mount
from service.workspace.task_files import UNWALKED


def discover(mount: Mount, depth: int, watch: Watch) -> tuple[str, ...]:
    """Folders with a handoff folder, by name. Hidden folders are entered only for linked worktrees."""
    watch.file(mount.root)
    found: set[str] = set()
    searched: dict[str, int] = {}
    pending = [(mount.root, depth)]
    while pending:
        folder, levels = pending.pop()
        if searched.get(folder, -1) >= levels:
            continue
        searched[folder] = levels
        watch.folder(folder)
        try:
            with os.scandir(folder) as entries:
                children = [e.name for e in entries if e.is_dir(follow_symlinks=False) or e.name == ".agent"]
        except OSError:
            continue
        if ".agent" in children:
            watch.folder(os.path.join(folder, ".agent"))
            handoffs = os.path.join(folder, HANDOFF_FOLDER)
            if os.path.lexists(handoffs) or not os.access(os.path.dirname(handoffs), os.X_OK):
                found.add(mount.name(folder))
        for name in children:
            path = os.path.join(folder, name)
            if name.endswith(".git") or name == ".bare":
                pending += [(worktree, depth) for worktree in _linked_worktrees(path, mount, watch)]
            if levels and not name.startswith(".") and name not in UNWALKED:
                pending.append((path, levels - 1))
    return tuple(sorted(found))


def _linked_worktrees(git_dir: str, mount: Mount, watch: Watch) -> list[str]:
    registry = os.path.join(git_dir, "worktrees")
    watch.folder(git_dir)
    watch.folder(registry)
    worktrees = []
    try:
        names = os.listdir(registry)
    except OSError:
        return []
    for name in names:
        watch.folder(entry := os.path.join(registry, name))
        pointer = read_small(os.path.join(entry, "gitdir"))
        if pointer and (marker := mount.find(pointer.strip(), entry)):
            watch.file(os.path.dirname(marker))
            worktrees.append(os.path.dirname(marker))
    return [worktree for worktree in worktrees if mount.allows(worktree)]
