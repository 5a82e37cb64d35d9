"""Finds a working tree's Git folders without asking Git, which would follow their pointers anywhere."""

import os
import re
import zlib
from dataclasses import dataclass
from typing import Protocol

from service.files import open_regular, read_small, real, status_of
from service.git.runner import GitFailure
from service.pathnames import ancestors
from service.watching.watch import NO_WATCH, Watch

# Git opens these by name, so a link among them could lead it out of the root.
_GIT_FILES = ("HEAD", "index", "config", "objects", "objects/pack", "refs", "packed-refs", "reftable", "info")
# If one of these is unreadable, Git's own error would not say so.
_MUST_BE_READABLE = ("index", "config", "HEAD", "objects")
_MOST_ALTERNATES = 20


class Boundary(Protocol):
    """Where Pickup may read."""

    def allows(self, path: str) -> bool: ...

    def find(self, path: str, base: str | None = None) -> str | None: ...


@dataclass(frozen=True)
class GitFolders:
    git_dir: str  # this working tree's own: HEAD and the index
    common_dir: str  # shared by the linked worktrees: refs, configuration and objects
    alternates: tuple[str, ...]  # object folders that it borrows from other repositories

    @property
    def objects(self) -> str:
        return os.path.join(self.common_dir, "objects")


def find_top(workspace: str, watch: Watch) -> str | None:
    """The top of the working tree that holds the workspace, or None outside Git."""
    for folder in ancestors(workspace):
        marker = os.path.join(folder, ".git")
        watch.file(marker)
        if os.path.lexists(marker):
            return folder
    return None


def find_folders(top: str, boundary: Boundary, watch: Watch) -> GitFolders:
    if not boundary.allows(top):
        raise GitFailure("outside_root")
    watch.file(top)
    watch.folder(top)
    git_dir = _git_dir(top, boundary)
    watch.file(git_dir)
    watch.folder(git_dir)
    pointer = read_small(os.path.join(git_dir, "commondir"))
    common_dir = _inside(pointer.strip(), git_dir, boundary) if pointer else git_dir
    watch.file(common_dir)
    for folder in {git_dir, common_dir}:
        for name in (".", "info", "reftable", "refs"):
            watch.folder(os.path.join(folder, name))
        for name in _GIT_FILES:
            _check_git_file(folder, name, boundary)
    watch.all_below(os.path.join(common_dir, "refs/heads"))
    return GitFolders(git_dir, common_dir, _alternates(os.path.join(common_dir, "objects"), boundary, watch))


def share_a_repository(first: str, second: str, boundary: Boundary) -> bool:
    """True for two folders of one working tree, or of two linked worktrees."""
    first_top, second_top = find_top(first, NO_WATCH), find_top(second, NO_WATCH)
    if not first_top or not second_top:
        return False
    try:
        common_dirs = {find_folders(top, boundary, NO_WATCH).common_dir for top in (first_top, second_top)}
    except GitFailure:
        return False
    return len(common_dirs) == 1


def watch_commit(folders: GitFolders, commit: str, watch: Watch) -> None:
    """Watches the files of a commit and of its tree, without which `git status` fails.

    Packs are watched as a folder. Loose objects lie in 256 folders, which are too many to watch in
    every repository.
    """
    for objects in (folders.objects, *folders.alternates):
        watch.file(loose_path(objects, commit))
        if tree := _tree_of_loose_commit(loose_path(objects, commit)):
            watch.file(loose_path(objects, tree))


def loose_path(objects: str, name: str) -> str:
    return os.path.join(objects, name[:2], name[2:])


def _tree_of_loose_commit(path: str) -> str | None:
    try:
        with open_regular(path) as file:
            start = zlib.decompressobj().decompress(file.read(4096), 128)
    except (OSError, zlib.error):
        return None
    match = re.match(rb"commit \d+\0tree ([0-9a-f]+)\n", start)
    return match[1].decode() if match else None


def _inside(path: str, base: str, boundary: Boundary) -> str:
    if found := boundary.find(path, base):
        return found
    raise GitFailure("outside_root")


def _git_dir(top: str, boundary: Boundary) -> str:
    dot_git = _inside(".git", top, boundary)
    if os.path.isdir(dot_git):
        return dot_git
    pointer = read_small(dot_git) or ""
    if not pointer.startswith("gitdir:"):
        raise GitFailure("broken", ".git is neither a folder nor a readable pointer to one")
    return _inside(pointer.removeprefix("gitdir:").strip(), top, boundary)


def _check_git_file(folder: str, name: str, boundary: Boundary) -> None:
    path = os.path.join(folder, name)
    try:
        if status_of(path) is None:
            return
    except PermissionError:
        raise GitFailure("unreadable_files", ".git") from None
    if os.path.islink(path) and not boundary.allows(real(path) or "/"):
        raise GitFailure("outside_root")
    if name in _MUST_BE_READABLE and not os.access(path, os.R_OK):
        raise GitFailure("unreadable_files", f".git/{name}")


def _alternates(objects: str, boundary: Boundary, watch: Watch) -> tuple[str, ...]:
    """Git would follow these anywhere, and cannot follow a host path."""
    folders = [objects]
    for folder in folders:  # the list grows as alternates name further alternates
        watch.file(folder)
        for name in (".", "info", "pack"):
            watch.folder(os.path.join(folder, name))
        for line in (read_small(os.path.join(folder, "info/alternates")) or "").splitlines():
            if line.startswith('"') or len(folders) > _MOST_ALTERNATES:
                raise GitFailure("outside_root")
            if (
                line
                and not line.startswith("#")
                and (found := _inside(line, folder, boundary)) not in folders
            ):
                folders.append(found)
    return tuple(folders[1:])
