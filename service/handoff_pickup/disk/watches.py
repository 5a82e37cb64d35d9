"""Note what a reading rests on, and tell later whether any of that has changed."""

import os
import stat
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from handoff_pickup import limits
from handoff_pickup.disk.disk import Watch
from handoff_pickup.disk.files import (
    CLOCK_TICK_NS,
    FileVersion,
    FolderId,
    Signature,
    file_signature,
    has_one_name,
    may_change_unstamped,
    real,
    signature,
    subfolders,
)

if TYPE_CHECKING:
    from handoff_pickup.disk.inotify import Inotify


MOST_FILES = 64  # Git compares each with every path in its index, so for more a full scan is as fast


class ChangedFiles:
    """A write also changes the file's hard links, which raise no event. So each written file is followed
    through its renames, to see in the end that it has no other name.
    """

    __slots__ = ("_is_complete", "_paths", "_written", "_written_and_moving")

    def __init__(self) -> None:
        self._is_complete = True
        self._paths: set[str] = set()
        self._written: set[str] = set()
        self._written_and_moving: set[int] = set()  # the kernel's numbers for renames that have not ended

    def paths(self) -> frozenset[str] | None:
        """None if anything else may have changed too."""
        if self._is_complete and not self._written_and_moving and all(map(has_one_name, self._written)):
            return frozenset(self._paths)
        return None

    def give_up(self) -> None:
        self._is_complete = False

    def written(self, path: str) -> None:
        if self._add(path):
            self._written.add(path)

    def created_or_deleted(self, path: str) -> None:
        if self._add(path) and path in self._written:
            self.give_up()  # the file that was written is gone

    def moved_from(self, path: str, rename: int) -> None:
        if self._add(path) and path in self._written:
            self._written.remove(path)
            self._written_and_moving.add(rename)

    def moved_to(self, path: str, rename: int) -> None:
        self.created_or_deleted(path)
        if rename in self._written_and_moving:
            self._written_and_moving.remove(rename)
            self.written(path)

    def _add(self, path: str) -> bool:
        if self._is_complete:
            self._paths.add(path)
            self._is_complete = len(self._paths) <= MOST_FILES
        return self._is_complete


# A write through a hard link in an unwatched folder raises no event, but moves the file's times. A write
# through `mmap` raises none until the mapping is closed, and need not move the times. Only the bytes show it.

_OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class Recheck(NamedTuple):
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
    """Notes each file's version, and the bytes of the newest files and of those that changed lately."""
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
    """Reads without a file object, which would cost more than a small file's bytes."""
    descriptor, checksum = os.open(path, _OPEN_FLAGS), 0
    try:
        while size > 0 and (chunk := os.read(descriptor, min(size, limits.REREAD_BYTES))):
            checksum, size = zlib.crc32(chunk, checksum), size - len(chunk)
    finally:
        os.close(descriptor)
    return checksum


SignatureOf = Callable[[str], Signature]

_MOST_NAMES = 200  # a name is never forgotten, so past this many the whole folder counts as read


class Unwatchable(Exception):
    """Changes in a folder could go unseen."""


@dataclass(slots=True)
class WatchedFolder:
    """An entry that comes or goes always counts as a change. A write counts only if its file was read."""

    path: str
    has_other_path: bool = False  # as with a bind mount; an event does not say which was used
    is_read_whole: bool = False
    read_names: set[str] | None = None  # case-folded, for file systems that ignore case

    def was_read(self, name: str) -> bool:
        return self.is_read_whole or name.casefold() in (self.read_names or ())

    def note_read(self, name: str) -> None:
        if not self.was_read(name):
            self.read_names = self.read_names or set()  # made only when needed, as a fleet has many folders
            self.read_names.add(name.casefold())
            self.is_read_whole |= len(self.read_names) > _MOST_NAMES


@dataclass(eq=False)
class Scope:
    """A set of watched folders, and a count of the changes in them."""

    layout_only: bool = False  # only folders that come, go or move count as changes
    generation: int = 0  # rises with each change
    layout_generation: int = 0  # rises when the set of folders to watch may have changed
    used_at: float = 0.0
    folders: dict[int, WatchedFolder] = field(default_factory=dict)  # by watch descriptor
    ignored_files: frozenset[str] = frozenset()  # what they hold makes no difference to the value
    changed_files: ChangedFiles | None = None  # only for a value that can be updated

    def note_change(self, *, is_layout: bool) -> None:
        """For a change that cannot be put down to one file."""
        if self.changed_files:
            self.changed_files.give_up()
        if is_layout:
            self.layout_generation += 1
        if is_layout or not self.layout_only:
            self.generation += 1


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
        """The caller must first have applied the kernel's pending events."""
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
        """The part of `holds` that needs no system call."""
        return self.scope.generation != self.generation or any(
            other.has_had_an_event() for other in self.relies_on
        )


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
