"""Count each of the kernel's events as a change in the scopes that watch its folder. Linux only."""

import ctypes
import errno
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from inotify_simple import Event, INotify, flags

from handoff_pickup.disk.files import has_one_name, signature
from handoff_pickup.disk.watches import ChangedFiles, Scope, Unwatchable, WatchedFolder
from handoff_pickup.pathnames import is_file_name

# The kernel queues an event before the write returns. So whoever drains the queue first sees every
# finished change, provided that draining and counting happen under one lock.

_ENTRY_EVENTS = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
_CONTENT_EVENTS = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
_OWN_EVENTS = flags.DELETE_SELF | flags.MOVE_SELF
_WATCHED_EVENTS = _ENTRY_EVENTS | _CONTENT_EVENTS | _OWN_EVENTS | flags.ONLYDIR
# After these events, or any event on these files, other folders may need watching.
_LAYOUT_EVENTS = flags.ISDIR | _OWN_EVENTS | flags.UNMOUNT | flags.IGNORED
_LAYOUT_FILES = {".gitignore", ".git", "gitdir", ".agent", "handoff"}
# statfs(2) types on which every write passes through this kernel. NFS, FUSE, virtiofs and 9p are absent.
_LOCAL_FILE_SYSTEMS = {
    0xEF53: "ext",
    0x58465342: "xfs",
    0x9123683E: "btrfs",
    0x2FC12FC1: "zfs",
    0xF2F52010: "f2fs",
    0xCA451A4E: "bcachefs",
    0x01021994: "tmpfs",
    0x794C7630: "overlay",
}
MOST_WATCHES = 100_000
_IDLE_SECONDS = 60.0


class Start(NamedTuple):
    """A scope's counts at the moment when a reading began."""

    generation: int
    layout_generation: int


class Inotify:
    def __init__(self) -> None:
        try:
            self._inotify = INotify(nonblocking=True)
        except OSError as error:
            if error.errno == errno.EMFILE:
                _warn_once("No inotify instance is left", "Raise the sysctl fs.inotify.max_user_instances.")
            raise
        self._statfs = ctypes.CDLL(None).statfs
        self._scopes: dict[int, list[Scope]] = {}  # by watch descriptor
        self._lock = threading.Lock()

    def close(self) -> None:
        self._inotify.close()

    def drain(self) -> None:
        """Count every change that was finished before this call in the scopes that watch it."""
        with self._lock:
            self._drain()

    def _drain(self) -> None:
        for event in self._inotify.read(timeout=0):
            self._apply(event)

    def start_reading(self, scope: Scope, changed_files: ChangedFiles | None) -> Start:
        """Return the scope's counts as of now, and list each later change in `changed_files`."""
        with self._lock:
            self._drain()
            scope.changed_files = changed_files
            return Start(scope.generation, scope.layout_generation)

    def _apply(self, event: Event) -> None:
        if event.mask & flags.Q_OVERFLOW:
            for scope in self._all_scopes():
                scope.note_change(is_layout=True)
            return
        if event.mask == flags.ATTRIB and event.name.startswith("sharedindex."):
            return  # Git touches a split index whenever it reads one, for Pickup too
        is_layout = bool(event.mask & _LAYOUT_EVENTS) or event.name in _LAYOUT_FILES
        for scope in list(self._scopes.get(event.wd, ())):
            if is_layout:
                scope.note_change(is_layout=True)
            elif not scope.layout_only:
                _note_file_event(scope, event)
            if event.mask & flags.IGNORED:  # the folder is gone, and its watch with it
                self._remove(scope, event.wd)

    def outdate(self, scope: Scope) -> None:
        """Count a change that the kernel did not report."""
        with self._lock:
            scope.note_change(is_layout=scope.layout_only)

    def add(self, scope: Scope, folder: str) -> WatchedFolder | None:
        """Watch a folder.

        Return None if there is no such folder. Raise Unwatchable if it cannot be watched.
        """
        if not is_file_name(folder):
            return None
        if self._is_remote(folder):
            raise Unwatchable
        with self._lock:
            try:
                return self._add_making_room(scope, folder)
            except OSError as error:
                if _parent_would_report(error, folder):
                    return None
                if error.errno == errno.ENOSPC:
                    self._warn_of_watches()
                raise Unwatchable from error

    def _warn_of_watches(self) -> None:
        if len(self._scopes) < MOST_WATCHES:
            _warn_once("No inotify watch is left", "Raise the sysctl fs.inotify.max_user_watches.")
        else:
            _warn_once(f"A worker watches at most {MOST_WATCHES} folders", "Serve a smaller PICKUP_ROOT.")

    def _is_remote(self, folder: str) -> bool:
        description = (ctypes.c_ulong * 32)()  # a struct statfs, whose first member is the type
        exists = self._statfs(os.fsencode(folder), description) == 0
        return exists and description[0] & 0xFFFFFFFF not in _LOCAL_FILE_SYSTEMS

    def _add_making_room(self, scope: Scope, folder: str) -> WatchedFolder:
        try:
            return self._add(scope, folder)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            for other in self._all_scopes():
                if time.monotonic() - other.used_at > _IDLE_SECONDS:
                    self._release(other)
            return self._add(scope, folder)

    def _add(self, scope: Scope, folder: str) -> WatchedFolder:
        if len(self._scopes) >= MOST_WATCHES:
            raise OSError(errno.ENOSPC, "no watches left")
        descriptor = self._inotify.add_watch(folder, _WATCHED_EVENTS)
        path = os.path.normpath(folder)
        if descriptor not in scope.folders:
            scope.folders[descriptor] = WatchedFolder(path)
            self._scopes.setdefault(descriptor, []).append(scope)
        watched = scope.folders[descriptor]
        if watched.path != path:  # the folder was moved, or has two paths
            watched.has_other_path |= signature(watched.path) == signature(path)
            watched.path = path
        return watched

    def release(self, scope: Scope) -> None:
        """Stop watching for the scope. Nothing that was read under it holds any longer."""
        with self._lock:
            self._release(scope)

    def _release(self, scope: Scope) -> None:
        scope.note_change(is_layout=True)
        for descriptor in list(scope.folders):
            self._remove(scope, descriptor)

    def _remove(self, scope: Scope, descriptor: int) -> None:
        del scope.folders[descriptor]
        self._scopes[descriptor].remove(scope)
        if not self._scopes[descriptor]:
            del self._scopes[descriptor]
            with suppress(OSError):  # the kernel has already removed the watch of a deleted folder
                self._inotify.rm_watch(descriptor)

    def _all_scopes(self) -> set[Scope]:
        return {scope for scopes in self._scopes.values() for scope in scopes}


@cache
def _warn_once(cause: str, remedy: str) -> None:
    logging.getLogger(__name__).warning(
        "%s, so what is not watched is scanned on every request. %s", cause, remedy
    )


def _note_file_event(scope: Scope, event: Event) -> None:
    folder = scope.folders[event.wd]
    is_write = bool(event.mask & _CONTENT_EVENTS)
    if is_write and not folder.was_read(event.name):
        return
    if folder.has_other_path or not scope.changed_files:
        scope.note_change(is_layout=False)
        return
    path = os.path.join(folder.path, event.name)
    if is_write and path in scope.ignored_files and has_one_name(path):
        return
    scope.generation += 1
    if is_write:
        scope.changed_files.written(path)
    elif event.mask & flags.MOVED_FROM:
        scope.changed_files.moved_from(path, event.cookie)
    elif event.mask & flags.MOVED_TO:
        scope.changed_files.moved_to(path, event.cookie)
    else:
        scope.changed_files.created_or_deleted(path)


def _parent_would_report(error: OSError, folder: str) -> bool:
    """Tell whether the folder is missing or closed. Its parent reports when it appears or opens."""
    if error.errno == errno.EACCES:
        return not os.access(folder, os.X_OK)
    return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


class NamedFilesInotify(Inotify):
    """A file whose name `matters` changes the layout when it comes or goes, as a folder does."""

    def __init__(self, matters: Callable[[str], bool]) -> None:
        super().__init__()
        self._matters = matters

    def _apply(self, event: Event) -> None:
        if event.mask & _ENTRY_EVENTS and self._matters(event.name):
            event = event._replace(mask=event.mask | flags.ISDIR)
        super()._apply(event)
