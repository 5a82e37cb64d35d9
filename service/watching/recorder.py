"""Watches all that one scan names, and makes of it the proof that the scan's result is still true."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from service.files import (
    CLOCK_TICK_NS,
    FileVersion,
    FolderId,
    Signature,
    has_one_name,
    real,
    signature,
    subfolders,
)
from service.watching.changed_files import ChangedFiles
from service.watching.rechecks import Recheck, plan_rechecks
from service.watching.scope import Proof, Scope, Unwatchable, WatchedFolder
from service.watching.watch import Watch

if TYPE_CHECKING:
    from service.watching.inotify import Inotify


@dataclass
class Watches:
    """The watches of one cached value. They outlive a scan, so that the next need not set them up again."""

    scope: Scope
    tree_versions: dict[str, object] = field(default_factory=dict)  # of each tree that is fully watched
    anchors: dict[str, FolderId] = field(default_factory=dict)  # which folder stood at each path


class Recorder(Watch):
    def __init__(self, inotify: "Inotify", watches: Watches, *, lists_changes: bool = False) -> None:
        self._inotify = inotify
        self._watches = watches
        self._started = watches.scope.used_at = time.monotonic()
        self._started_ns = time.time_ns()
        self._drop_misplaced_watches()
        self._changed_files = ChangedFiles() if lists_changes else None
        watches.scope.ignored_files = frozenset()  # the rules may have changed
        self._start = inotify.start_reading(watches.scope, self._changed_files)
        self._folders: dict[str, WatchedFolder | None] = {}
        self._stat_checks: dict[str, Signature] = {}
        self._rechecks: dict[str, Recheck] = {}
        self._relies_on: list[Proof] = []
        self._is_unsettled = False
        self.is_unwatchable = False

    def _drop_misplaced_watches(self) -> None:
        """A watch follows its folder. After a parent was renamed, the path leads to an unwatched one."""
        if any(signature(path) != folder for path, folder in self._watches.anchors.items()):
            self._inotify.release(self._watches.scope)
            self._watches.anchors.clear()

    def proof(self) -> Proof | None:
        """None if the result could go out of date unnoticed."""
        if self.is_unwatchable or self._is_unsettled:
            return None
        return Proof(
            self._watches.scope,
            self._start.generation,
            self._started,
            {path: seen for path, seen in self._stat_checks.items() if not self._events_cover(path, seen)},
            tuple(self._relies_on),
            self._changed_files,
            tuple(self._rechecks.values()),
        )

    def _events_cover(self, path: str, seen: Signature) -> bool:
        """True if every later change to the path raises an event, so that no request need check it."""
        folder, name = os.path.split(path)
        watched = self._folders.get(folder)
        if watched is None or not self._is_anchored(folder):
            return False
        if isinstance(seen, FileVersion) and not (watched.was_read(name) and has_one_name(path)):
            return False
        return signature(path) == seen and real(path) == path  # it may have changed before the watch began

    def _is_anchored(self, folder: str) -> bool:
        """True if another folder cannot take this one's place unnoticed."""
        if isinstance(self._stat_checks.get(folder), FolderId):
            return True
        parent = os.path.dirname(folder)
        return parent != folder and self._folders.get(parent) is not None and self._is_anchored(parent)

    def folder(self, path: str) -> None:
        if watched := self._watched(path):
            watched.is_read_whole = True

    def names_in(self, folder: str) -> None:
        self._watched(folder)

    def entry(self, folder: str, name: str) -> None:
        if watched := self._watched(folder):
            watched.note_read(name)

    def _watched(self, path: str) -> WatchedFolder | None:
        if not self.is_unwatchable and path not in self._folders:
            try:
                self._folders[path] = self._inotify.add(self._watches.scope, path)
            except Unwatchable:
                self.is_unwatchable = True
        return self._folders.get(path)

    def file(self, path: str) -> None:
        found = self._stat_checks.setdefault(path, signature(path))
        if isinstance(found, FolderId):
            self._watches.anchors[path] = found
        if isinstance(found, FileVersion):
            self._check_settled(found)

    def recheck(self, paths: Iterable[str]) -> None:
        for each in plan_rechecks(path for path in paths if path not in self._rechecks):
            self._rechecks[each.path] = each
            self._check_settled(each.version)

    def _check_settled(self, version: FileVersion) -> None:
        """A file that changed during the scan may have been read before. Its version would vouch for that."""
        if version.ctime_ns > self._started_ns - CLOCK_TICK_NS:
            self._is_unsettled = True

    def tree(self, top: str, rules: object, folders: Iterable[str]) -> None:
        version = (self._start.layout_generation, rules)
        if self._watches.tree_versions.get(top) == version:
            return
        for folder in folders:
            self.folder(folder)
            if self.is_unwatchable:
                return
        self._watches.tree_versions[top] = version

    def all_below(self, path: str) -> None:
        pending = [path]
        while pending:
            folder = pending.pop()
            self.folder(folder)
            pending += (os.path.join(folder, name) for name in subfolders(folder))

    def rely_on(self, proof: Proof | None) -> None:
        if proof:
            self._relies_on.append(proof)
        else:
            self._is_unsettled = True
