"""Finds the workspaces under the root."""

import os
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from service.files import is_closed_folder, read_small, subfolders
from service.git.folders import find_top
from service.pathnames import HANDOFF_FOLDER, ancestors
from service.watching.watch import NO_WATCH, Watch
from service.workspace.paths import Mount
from service.workspace.place_table import is_skipped_folder
from service.workspace.places import candidates
from service.workspace.walk import UNWALKED


class _Visit(NamedTuple):
    folder: str
    levels_left: int


class Workspaces(NamedTuple):
    """Sorted names."""

    with_handoff: tuple[str, ...]
    possible: tuple[str, ...]  # those, and every Git working tree


def discover(mount: Mount, depth: int, watch: Watch) -> tuple[str, ...]:
    """The names of the folders that have a handoff folder."""
    watch.file(mount.root)
    return tuple(
        sorted(mount.name(each) for each in _folders(mount, depth, watch) if _has_handoffs(each, watch))
    )


def discover_with_auto(mount: Mount, depth: int, watch: Watch) -> Workspaces:
    """Counts other tools' handoffs too. Each belongs to the outermost folder that has it in a place."""
    watch.file(mount.root)
    folders = sorted(_folders(mount, depth, watch))  # a folder comes before those in it
    trees = {folder for folder in folders if os.path.lexists(os.path.join(folder, ".git"))}
    owners = {folder for folder in folders if _has_handoffs(folder, watch)}
    projects = trees | owners | {mount.root}
    owned: set[str] = set()
    for folder in folders:
        if _may_own_handoffs(folder, projects):
            files = {os.path.join(folder, path) for path in candidates(folder, mount, watch)}
            if files - owned or (files and folder in trees):
                owners.add(folder)
            owned |= files
    return Workspaces(_names(owners, mount), _names(owners | trees, mount))


def _names(folders: set[str], mount: Mount) -> tuple[str, ...]:
    return tuple(sorted(map(mount.name, folders)))


def _may_own_handoffs(folder: str, projects: set[str]) -> bool:
    """False within a project's documentation, templates, archives and the like."""
    names = map(os.path.basename, takewhile(lambda each: each not in projects, ancestors(folder)))
    return not any(name.lower() == "docs" or is_skipped_folder(name) for name in names)


def _folders(mount: Mount, depth: int, watch: Watch) -> list[str]:
    """Hidden folders are entered only for linked worktrees, below which the depth counts anew."""
    visited: dict[str, int] = {}
    pending = [_Visit(mount.root, depth)]
    while pending:
        folder, levels_left = pending.pop()
        if visited.get(folder, -1) >= levels_left:
            continue
        visited[folder] = levels_left
        watch.folder(folder)
        for name in subfolders(folder):
            path = os.path.join(folder, name)
            if name.endswith(".git") or name == ".bare":
                pending += [_Visit(worktree, depth) for worktree in linked_worktrees(path, mount, watch)]
            is_walked = levels_left and not name.startswith(".") and name not in UNWALKED
            if is_walked and not _is_closed_data(path, mount):
                pending.append(_Visit(path, levels_left - 1))
    return list(visited)


def _is_closed_data(folder: str, mount: Mount) -> bool:
    """True for a closed folder that is unlikely to be a project, such as a database's in a working tree."""
    if not is_closed_folder(folder):
        return False
    top = find_top(folder, NO_WATCH)
    return os.path.basename(folder) == "lost+found" or bool(top and mount.allows(top))


def _has_handoffs(folder: str, watch: Watch) -> bool:
    """True too if the folder or its `.agent` cannot be entered, so that it is listed with that error."""
    agent_folder = os.path.join(folder, ".agent")
    if not os.path.lexists(agent_folder):
        return is_closed_folder(folder)
    watch.folder(agent_folder)
    return os.path.lexists(os.path.join(folder, HANDOFF_FOLDER)) or not os.access(agent_folder, os.X_OK)


def linked_worktrees(git_dir: str, mount: Mount, watch: Watch) -> Iterator[str]:
    registry = os.path.join(git_dir, "worktrees")
    watch.folder(git_dir)
    watch.folder(registry)
    for name in subfolders(registry):
        entry = os.path.join(registry, name)
        watch.folder(entry)
        pointer = read_small(os.path.join(entry, "gitdir"))  # the path of the worktree's `.git` file
        dot_git = pointer and mount.find(pointer.strip(), entry)
        if dot_git and mount.allows(worktree := os.path.dirname(dot_git)):
            watch.file(worktree)
            yield worktree
