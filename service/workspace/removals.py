"""What may have been removed since the handoff. The only trace of a removal is its folder's time."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from service.facts.task_paths import TaskPaths, folded
from service.pathnames import ancestors
from service.workspace.edit_times import EditTimes
from service.workspace.locate import Located
from service.workspace.walk import UNWALKED


class Present(NamedTuple):
    """What is in the workspace now."""

    task_files: frozenset[str]
    folders: Iterable[str]  # of all its files; gone through at most once


class _Contents(NamedTuple):
    subfolders: list[str]
    has_files: bool


def maybe_removed(
    located: Located, present: Present, edited: frozenset[str], deleted: frozenset[str], times: EditTimes
) -> frozenset[str]:
    """Files by their path, and the task's folders that may have lost an unknown file as `folder/`."""
    present_names = {folded(os.path.basename(path)) for path in present.task_files}
    missing = {path for path in located.missing if folded(path) not in present_names}
    removed = {path for path in deleted | missing if times.folder_changed(os.path.dirname(path))}
    task_folders = _folders_of(present.task_files | located.files)

    bare_names = {path for path in missing - removed if folded(path) in located.task.names}
    if bare_names and _any_folder_changed(
        task_folders, present.folders, _folders_of(edited | deleted), times
    ):
        removed |= bare_names

    explained = _folders_of(edited | removed)
    covered = _with_emptied(_covered_folders(located, present.task_files, task_folders), located.task, times)
    suspects = {folder for folder in covered if folder not in explained and times.folder_changed(folder)}
    swapped = maybe_swapped(present.task_files - edited, edited | removed, times)
    return swapped | removed | {f"{folder or '.'}/" for folder in suspects}


def maybe_swapped(old_files: Iterable[str], changes: Iterable[str], times: EditTimes) -> frozenset[str]:
    """An older copy that was moved into a folder's place, with older files in it.

    A move shows in the folder's own time only until the folder gains or loses an entry. Then all that is
    left is that both it and its parent have changed, and that the known `changes` do not account for it.
    """
    explained = _folders_of(changes)
    above = {
        each
        for folder in _folders_of(old_files)
        if not folder.startswith("..")
        for each in ancestors(folder)
        if each
    }
    changed = {folder for folder in above if times.folder_changed(folder)}
    return frozenset(
        f"{folder}/"
        for folder in changed
        if times.folder_changed(os.path.dirname(folder))
        and not {folder, os.path.dirname(folder)} <= explained
    )


def _folders_of(paths: Iterable[str]) -> set[str]:
    return {os.path.dirname(path) for path in paths}


def _any_folder_changed(
    task_folders: set[str], folders: Iterable[str], explained: set[str], times: EditTimes
) -> bool:
    """A file named without its folder may have lain in any. Saving a file often changes its folder too."""
    inside = {each for folder in folders if not folder.startswith("..") for each in ancestors(folder)}
    return any(map(times.folder_changed, task_folders | (inside - explained)))


def _covered_folders(located: Located, task_files: frozenset[str], task_folders: set[str]) -> set[str]:
    """The folders in which any file would be the task's."""
    task = located.task
    above = {each for folder in task_folders for each in ancestors(folder)}
    covered = set(located.folders) | set(filter(task.covers_folder, above))
    if task.globs:
        covered |= _folders_of(TaskPaths(globs=task.globs).select(task_files))
        covered |= _folders_of(glob.partition("*")[0] for glob in task.globs if ".." not in glob)
    return covered


def _with_emptied(folders: set[str], task: TaskPaths, times: EditTimes) -> Iterator[str]:
    """The folders, and those of their subfolders that hold no file, which Git knows nothing of."""
    pending = list(folders)
    while pending:
        folder = pending.pop()
        path = os.path.join(times.workspace, folder)
        times.watch.names_in(path)
        contents = _contents(path)
        if folder in folders or not contents.has_files:
            yield folder
            if task.covers_folder(folder):
                pending += {os.path.join(folder, name) for name in contents.subfolders} - folders


def _contents(path: str) -> _Contents:
    try:
        with os.scandir(path) as entries:
            is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
    except OSError:
        return _Contents([], has_files=False)
    subfolders = [name for name in is_folder if is_folder[name] and name not in UNWALKED]
    return _Contents(subfolders, has_files=not all(is_folder.values()))
