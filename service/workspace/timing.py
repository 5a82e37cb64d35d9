"""The check by time: what was touched after the handoff was written.

It goes by ctime, which no program can set back.
"""

import os
from collections.abc import Iterable

from service.workspace.files import status_of


class Clock:
    def __init__(self, workspace: str, written_ns: int) -> None:
        self._workspace = workspace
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
