"""The check by time: what was touched after the handoff was written.

It goes by ctime, which no program can set back.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from service.facts.observation import Timing
from service.facts.task_paths import folded
from service.files import status_of
from service.pathnames import ancestors
from service.watching.watch import NO_WATCH, Watch
from service.workspace.task_files import UNWALKED, Located


class Clock:
    def __init__(self, workspace: str, written_ns: int, watch: Watch = NO_WATCH) -> None:
        self._workspace = workspace
        self._watch = watch
        self._written_ns = written_ns
        self._moved: dict[str, int] = {"": 0}
        self.unreadable: set[str] = set()

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return status_of(os.path.join(self._workspace, path))
        except PermissionError:
            self.unreadable.add(path)
            return None

    def _moved_at(self, folder: str) -> int:
        """Renaming a folder changes its ctime alone, and nothing about the files in it."""
        if folder not in self._moved:
            status = None if folder.endswith("..") else self._status(folder)
            own = status.st_ctime_ns if status and status.st_ctime_ns != status.st_mtime_ns else 0
            self._moved[folder] = max(own, self._moved_at(os.path.dirname(folder)))
        return self._moved[folder]

    def edited(self, paths: Iterable[str]) -> dict[str, int]:
        times = {}
        for path in paths:
            if status := self._status(path):
                times[path] = max(status.st_ctime_ns, self._moved_at(os.path.dirname(path)))
        return {path: time for path, time in times.items() if time > self._written_ns}

    def folder_changed(self, folder: str) -> bool:
        """Whether the folder, or the nearest one above it that exists, gained or lost an entry."""
        while not (status := self._status(folder)) and folder:
            folder = os.path.dirname(folder)
        return status is None or status.st_ctime_ns > self._written_ns

    def check(
        self, located: Located, known: set[str], edited: set[str], deleted: set[str], folders: Iterable[str]
    ) -> Timing:
        """`known` is the task's files, and `folders` those of all the workspace's files."""
        found_names = {folded(os.path.basename(path)) for path in known}
        missing = {path for path in located.missing if folded(path) not in found_names}
        removed = {path for path in deleted | missing if self.folder_changed(os.path.dirname(path))}
        task_folders = {os.path.dirname(path) for path in known | located.files}
        # A bare name may have lain in any folder. Saving a file often changes its folder too.
        if bare := {path for path in missing - removed if folded(path) in located.task.names}:
            inside = {each for folder in folders if not folder.startswith("..") for each in ancestors(folder)}
            unexplained = inside - {os.path.dirname(path) for path in edited | deleted}
            removed |= bare if any(map(self.folder_changed, task_folders | unexplained)) else set()
        # An untracked file that vanishes from one of the task's folders leaves no other trace.
        explained = {os.path.dirname(path) for path in edited | removed}
        for folder in self._with_emptied(_covered_folders(located, known, task_folders), located):
            if folder not in explained and self.folder_changed(folder):
                removed.add(f"{folder or '.'}/")
        return Timing(tuple(sorted(edited)), tuple(sorted(removed)))

    def _with_emptied(self, folders: set[str], located: Located) -> Iterator[str]:
        """Also the subfolders that hold no file, which Git knows nothing of."""
        pending = list(folders)
        while pending:
            path = os.path.join(self._workspace, folder := pending.pop())
            self._watch.folder(path)
            children, has_files = _look_into(path)
            if folder in folders or not has_files:
                yield folder
                if located.task.covers_folder(folder):
                    pending += {os.path.join(folder, name) for name in children} - folders


def _covered_folders(located: Located, known: set[str], task_folders: set[str]) -> set[str]:
    task = located.task
    above = {each for folder in task_folders for each in ancestors(folder)}
    covered = located.folders | set(filter(task.covers_folder, above))
    if task.globs:
        by_glob = replace(task, fixed=frozenset(), names=frozenset(), floating=frozenset())
        covered |= {os.path.dirname(path) for path in by_glob.select(known)}
        covered |= {os.path.dirname(glob.partition("*")[0]) for glob in task.globs if ".." not in glob}
    return covered


def _look_into(path: str) -> tuple[list[str], bool]:
    """A folder's subfolders, and whether it holds anything else."""
    try:
        with os.scandir(path) as entries:
            is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
    except OSError:
        return [], False
    subfolders = [name for name in is_folder if is_folder[name] and name not in UNWALKED]
    return subfolders, not all(is_folder.values())
