"""One inotify instance, which counts each event as a change in the scopes that watch its folder. Linux only.

The kernel queues an event before the write returns. So whoever drains the queue first sees every
finished change, provided that draining and counting happen under one lock.
"""

import ctypes
import errno
import os
import threading
import time
from contextlib import suppress

from inotify_simple import Event, INotify, flags

from service.watching.scope import Scope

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


class Inotify:
    def __init__(self) -> None:
        self._inotify = INotify(nonblocking=True)
        self._statfs = ctypes.CDLL(None).statfs
        self._scopes: dict[int, set[Scope]] = {}  # by watch descriptor
        self._watch_count = 0
        self._lock = threading.Lock()

    def close(self) -> None:
        self._inotify.close()

    def drain(self) -> None:
        """Afterwards, every change that was finished before the call is counted in its scopes."""
        with self._lock:
            for event in self._inotify.read(timeout=0):
                self._apply(event)

    def _apply(self, event: Event) -> None:
        if event.mask & flags.Q_OVERFLOW:
            for scope in self._all_scopes():
                scope.note_change(is_layout=True)
            return
        if event.mask == flags.ATTRIB and event.name.startswith("sharedindex."):
            return  # Git touches a split index whenever it reads one, for Pickup too
        is_layout = bool(event.mask & _LAYOUT_EVENTS) or event.name in _LAYOUT_FILES
        for scope in list(self._scopes.get(event.wd, ())):
            scope.note_change(is_layout=is_layout)
            if event.mask & flags.IGNORED:  # the folder is gone, and its watch with it
                self._remove(scope, event.wd)

    def outdate(self, scope: Scope) -> None:
        """Counts a change that the kernel did not report."""
        with self._lock:
            scope.generation += 1

    def add(self, scope: Scope, folder: str) -> bool:
        """False if changes in the folder could go unseen."""
        if self._is_remote(folder):
            return False
        with self._lock:
            try:
                self._add_making_room(scope, folder)
            except OSError as error:
                return _parent_would_report(error, folder)
            return True

    def _is_remote(self, folder: str) -> bool:
        description = (ctypes.c_ulong * 32)()  # a struct statfs, whose first member is the type
        exists = self._statfs(os.fsencode(folder), description) == 0
        return exists and description[0] & 0xFFFFFFFF not in _LOCAL_FILE_SYSTEMS

    def _add_making_room(self, scope: Scope, folder: str) -> None:
        try:
            self._add(scope, folder)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            for other in self._all_scopes():
                if time.monotonic() - other.used_at > _IDLE_SECONDS:
                    self._release(other)
            self._add(scope, folder)

    def _add(self, scope: Scope, folder: str) -> None:
        if self._watch_count >= MOST_WATCHES:
            raise OSError(errno.ENOSPC, "no watches left")
        descriptor = self._inotify.add_watch(folder, _WATCHED_EVENTS)
        if descriptor not in scope.descriptors:
            self._watch_count += 1
            scope.descriptors.add(descriptor)
            self._scopes.setdefault(descriptor, set()).add(scope)

    def release(self, scope: Scope) -> None:
        """Stops watching for the scope. Nothing that was read under it holds any longer."""
        with self._lock:
            self._release(scope)

    def _release(self, scope: Scope) -> None:
        scope.note_change(is_layout=True)
        for descriptor in list(scope.descriptors):
            self._remove(scope, descriptor)

    def _remove(self, scope: Scope, descriptor: int) -> None:
        self._watch_count -= 1
        scope.descriptors.remove(descriptor)
        self._scopes[descriptor].remove(scope)
        if not self._scopes[descriptor]:
            del self._scopes[descriptor]
            with suppress(OSError):  # the kernel has already removed the watch of a deleted folder
                self._inotify.rm_watch(descriptor)

    def _all_scopes(self) -> set[Scope]:
        return set().union(*self._scopes.values())


def _parent_would_report(error: OSError, folder: str) -> bool:
    """A folder that is missing or closed needs no watch: its parent reports when it appears or opens."""
    if error.errno == errno.EACCES:
        return not os.access(folder, os.X_OK)
    return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
