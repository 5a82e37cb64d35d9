"""What file times say was touched after a given moment. They go by ctime, which no program can set back."""

import os
from collections.abc import Iterable

from service.files import status_of
from service.pathnames import ancestors
from service.watching.watch import NO_WATCH, Watch


class EditTimes:
    """Paths are relative to the workspace."""

    def __init__(self, workspace: str, since_ns: int, watch: Watch = NO_WATCH) -> None:
        self.workspace = workspace
        self.since_ns = since_ns
        self.watch = watch
        self.unreadable: set[str] = set()  # the paths whose time was asked for and cannot be read
        self._moved_ns: dict[str, int] = {"": 0}

    def changed_ns(self, path: str) -> int | None:
        """When the file was last changed or moved, by itself or with a folder. None if it is not there."""
        status = self._status(path)
        return status and max(status.st_ctime_ns, self._folder_moved_ns(os.path.dirname(path)))

    def edited(self, paths: Iterable[str]) -> frozenset[str]:
        return frozenset(path for path in paths if (self.changed_ns(path) or 0) > self.since_ns)

    def folder_changed(self, folder: str) -> bool:
        """Whether the folder, or the nearest one above it that exists, gained or lost an entry."""
        for candidate in ancestors(folder):
            if status := self._status(candidate):
                return status.st_ctime_ns > self.since_ns
        return True

    def _folder_moved_ns(self, folder: str) -> int:
        """The last time that this folder or one above it was renamed, which leaves its files' times alone."""
        unknown = []
        while folder not in self._moved_ns:
            unknown.append(folder)
            folder = os.path.dirname(folder)
        latest = self._moved_ns[folder]
        for below in reversed(unknown):
            latest = self._moved_ns[below] = max(latest, self._own_move_ns(below))
        return latest

    def _own_move_ns(self, folder: str) -> int:
        """A rename changes a folder's ctime alone. A new or removed entry changes its mtime too."""
        status = None if folder.endswith("..") else self._status(folder)
        return status.st_ctime_ns if status and status.st_ctime_ns != status.st_mtime_ns else 0

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return status_of(os.path.join(self.workspace, path))
        except PermissionError:
            self.unreadable.add(path)
            return None
