"""Note what a reading rests on, and tell later whether any of that has changed."""

import os
import stat
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from handoff_pickup import limits
from handoff_pickup.disk.files import (
    CLOCK_TICK_NS,
    FileVersion,
    FolderId,
    Signature,
    SignatureOf,
    file_signature,
    has_one_name,
    may_change_unstamped,
    open_descriptor,
    real,
    signature,
)
from handoff_pickup.disk.watches import ChangedFiles, Scope, Unwatchable, WatchedFolder
from handoff_pickup.pathnames import ancestors

if TYPE_CHECKING:
    from handoff_pickup.disk.inotify import Inotify


class Recheck(NamedTuple):
    """A file that is compared before each use of a kept value, since two kinds of write raise no event.

    One through a hard link in an unwatched folder still moves the file's times. One through `mmap` need not,
    so only the bytes show it.
    """

    path: str
    version: FileVersion
    checksum: int | None  # None if only the version is compared

    def holds(self) -> bool:
        try:
            if file_signature(os.lstat(self.path)) != self.version:
                return False
            return self.checksum is None or self.checksum == _checksum(self.path, self.version.size)
        except OSError:
            return False


def plan_rechecks(paths: Iterable[str]) -> list[Recheck]:
    """Note each file's version, and the bytes of the newest files and of those that changed lately."""
    statuses = {}
    for path in paths:
        with suppress(OSError):  # its folder reports when it appears
            statuses[path] = os.lstat(path)
    rechecks, files_left, bytes_left = [], limits.REREAD_FILES, limits.REREAD_BYTES
    for path, status in sorted(statuses.items(), key=lambda item: -item[1].st_ctime_ns):
        if not stat.S_ISREG(status.st_mode):
            continue
        checksum, size = None, status.st_size
        fits = files_left > 0 and size <= bytes_left
        if fits:
            files_left, bytes_left = files_left - 1, bytes_left - size
        if fits or (may_change_unstamped(status) and size <= limits.HASHED_FILE_BYTES):
            with suppress(OSError):  # making it readable changes its version
                checksum = _checksum(path, size)
        rechecks.append(Recheck(path, file_signature(status), checksum))
    return rechecks


def _checksum(path: str, size: int) -> int:
    """Checksum a file without a file object, which would cost more than a small file's bytes."""
    descriptor, checksum = open_descriptor(path), 0
    try:
        while size > 0 and (chunk := os.read(descriptor, min(size, limits.REREAD_BYTES))):
            checksum, size = zlib.crc32(chunk, checksum), size - len(chunk)
    finally:
        os.close(descriptor)
    return checksum


@dataclass(frozen=True)
class Proof:
    """What a value was read from. The value is true for as long as none of this has changed."""

    scope: Scope
    generation: int  # the scope's, before the reading began
    started: float
    stat_checks: dict[str, Signature]  # for what raises no event, such as the rename of a parent folder
    relies_on: tuple["Proof", ...]
    changed_files: ChangedFiles | None = None  # the scope's, from when the reading began until the next did
    rechecks: tuple[Recheck, ...] = ()

    def holds(self, longest_age: float | None = None, signature_of: SignatureOf = signature) -> bool:
        """Tell whether nothing has changed.

        The caller must first have applied the kernel's pending events.
        """
        is_quiet = self.scope.generation == self.generation
        return is_quiet and self.holds_apart_from_events(longest_age, signature_of)

    def holds_apart_from_events(
        self, longest_age: float | None = None, signature_of: SignatureOf = signature
    ) -> bool:
        now = time.monotonic()
        self.scope.used_at = now
        return (
            # A file that is not among the rechecks can change with no event too.
            now - self.started < (longest_age or limits.KEEP_SECONDS)
            and all(signature_of(path) == seen for path, seen in self.stat_checks.items())
            and all(other.holds(longest_age, signature_of) for other in self.relies_on)
            and all(map(Recheck.holds, self.rechecks))
        )

    def has_had_an_event(self) -> bool:
        """Do the part of `holds` that needs no system call."""
        return self.scope.generation != self.generation or any(
            other.has_had_an_event() for other in self.relies_on
        )


@dataclass
class Watches:
    """The watches of one cached value. They outlive a scan, so that the next need not set them up again."""

    scope: Scope
    tree_versions: dict[str, object] = field(default_factory=dict)  # of each tree that is fully watched
    anchors: dict[str, FolderId] = field(default_factory=dict)  # which folder stood at each path


class Recorder:
    """Watches what one reading reads. Events cover what lies below an anchor, and `stat` all else."""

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
        self._covered: set[str] = set()  # the anchors, and the paths that events cover from an anchor down
        self._rechecks: dict[str, Recheck] = {}
        self._relies_on: list[Proof] = []
        self._is_unsettled = False
        self.is_unwatchable = False

    def _drop_misplaced_watches(self) -> None:
        """Start afresh if an anchor was replaced, since a watch follows its folder and not the path."""
        if any(signature(path) != folder for path, folder in self._watches.anchors.items()):
            self._inotify.release(self._watches.scope)
            self._watches.anchors.clear()

    def proof(self) -> Proof | None:
        """Return what was read, or None if the result could go out of date unnoticed."""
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
        """Tell whether every later change to the path raises an event, so that no request need check it."""
        folder, name = os.path.split(path)
        watched = self._folders.get(folder)
        if watched is None or not self._is_anchored(folder):
            return False
        if isinstance(seen, FileVersion) and not (watched.was_read(name) and has_one_name(path)):
            return False
        return signature(path) == seen and real(path) == path  # it may have changed before the watch began

    def _is_anchored(self, folder: str) -> bool:
        """Tell whether it would be noticed if another folder took this one's place."""
        if isinstance(self._stat_checks.get(folder), FolderId):
            return True
        parent = os.path.dirname(folder)
        return parent != folder and self._folders.get(parent) is not None and self._is_anchored(parent)

    def path(self, path: str) -> None:
        """Watch what is at the path, and each folder and link on the way to it."""
        path = os.path.normpath(path)
        way = []
        for each in ancestors(path):
            if each in self._covered:
                break
            way.append(each)
        else:
            self.file(path)
            return
        for each in reversed(way):
            folder, name = os.path.split(each)
            if watched := self._watched(folder):
                watched.note_read(name)
            if os.path.islink(each):  # what it leads to raises no event here
                self.file(each)
            self._covered.add(each)

    def anchor(self, folder: str) -> None:
        """Cover what lies below the folder by events, and check only the folder itself with `stat`."""
        self.path(folder)
        self._covered.add(os.path.normpath(folder))

    def listing(self, folder: str) -> None:
        """Watch which entries the folder has, but not what its files hold."""
        self.anchor(folder)
        self._watched(os.path.normpath(folder))

    def folder(self, path: str) -> None:
        """Watch the folder's entries and their contents."""
        if watched := self._watched(path):
            watched.is_read_whole = True

    def _watched(self, path: str) -> WatchedFolder | None:
        if not self.is_unwatchable and path not in self._folders:
            try:
                self._folders[path] = self._inotify.add(self._watches.scope, path)
            except Unwatchable:
                self.is_unwatchable = True
        return self._folders.get(path)

    def file(self, path: str) -> None:
        """Check one file anywhere with `stat`. For a folder, check only whether another takes its place."""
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
        """Give no proof if the file changed during the scan. It may have been read before that."""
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

    def rely_on(self, proof: Proof | None) -> None:
        if proof:
            self._relies_on.append(proof)
        else:
            self._is_unsettled = True
