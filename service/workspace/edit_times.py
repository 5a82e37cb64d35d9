"""What file times say happened after a handoff. They go by ctime, which no program can set back."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from service.files import status_of
from service.pathnames import ancestors

_CLOCK_TICK_NS = 10**7


@dataclass
class EditTimes:
    """Paths are relative to the workspace. A folder in a result ends with a slash."""

    workspace: str
    since_ns: int  # when the handoff was written
    renamed: tuple[str, int] | None = None  # its folder, and when it was moved there, as editors save a file
    unreadable: set[str] = field(default_factory=set)  # the paths whose time cannot be read
    _moved_ns: dict[str, int] = field(default_factory=lambda: {"": 0})

    def changed_ns(self, path: str) -> int | None:
        """Return when the file was last changed or moved, by itself or with a folder. None if it is gone."""
        status = self._status(path)
        return status and max(status.st_ctime_ns, self._folder_moved_ns(os.path.dirname(path)))

    def edited(self, paths: Iterable[str]) -> frozenset[str]:
        return frozenset(path for path in paths if (self.changed_ns(path) or 0) > self.since_ns)

    def touched(self, paths: Iterable[str]) -> frozenset[str]:
        """Like `edited`, but quick enough for a whole tree, since it leaves the folders to the caller."""
        since_ns, status = self.since_ns, self._status
        return frozenset(path for path in paths if (each := status(path)) and each.st_ctime_ns > since_ns)

    def changed_folders(self, folders: Iterable[str]) -> frozenset[str]:
        return frozenset(f"{folder or '.'}/" for folder in folders if self._has_changed(folder))

    def maybe_removed(self, missing: Iterable[str]) -> frozenset[str]:
        """Select the missing files that may have been there. A removal shows only in its folder's time."""
        return frozenset(path for path in missing if self._has_changed(os.path.dirname(path)))

    def maybe_swapped(self, files: Iterable[str]) -> frozenset[str]:
        """Select the folders above `files` in whose place an older copy may have been moved.

        A move shows in the folder's own time only until the folder gains or loses an entry. Then all that is
        left is that both it and its parent have changed.
        """
        parents = {os.path.dirname(path) for path in files if not path.startswith("..")}
        above = {folder for parent in parents for folder in ancestors(parent) if folder}
        return self.changed_folders(folder for folder in above if self._has_changed(os.path.dirname(folder)))

    def _has_changed(self, folder: str) -> bool:
        """Tell whether the folder, or the nearest one above it that exists, gained or lost an entry."""
        for candidate in ancestors(folder):
            if status := self._status(candidate):
                own_folder, saved_ns = self.renamed or (None, 0)
                is_own_saving = (
                    candidate == own_folder and abs(status.st_ctime_ns - saved_ns) <= _CLOCK_TICK_NS
                )
                return status.st_ctime_ns > self.since_ns and not is_own_saving
        return True

    def _folder_moved_ns(self, folder: str) -> int:
        """Return when this folder or one above it was last renamed, which leaves its files' times alone."""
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
            return status_of(f"{self.workspace}/{path}")
        except PermissionError:
            self.unreadable.add(path)
            return None
