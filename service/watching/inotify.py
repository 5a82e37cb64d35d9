"""One inotify instance, whose events outdate the scopes that watch them.

The kernel queues an event before the write returns. So whoever drains the queue first sees every
finished change, provided that draining and outdating happen under one lock.
"""

import ctypes
import errno
import os
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

if sys.platform == "linux":
    from inotify_simple import INotify

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0xC0, 0x100, 0x200
_SELF, _UNMOUNT, _OVERFLOW, _IGNORED, _ONLYDIR, _ISDIR = 0xC00, 0x2000, 0x4000, 0x8000, 0x1000000, 0x40000000
_MASK = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED | _CREATE | _DELETE | _SELF | _ONLYDIR
_LAYOUT_EVENTS = _ISDIR | _SELF | _UNMOUNT | _IGNORED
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


@dataclass(eq=False)
class Scope:
    """The watches behind one workspace. What was read is good while `generation` stands."""

    layout_only: bool = False  # cares only where folders are
    generation: int = 0
    layout: int = 0  # rises when the set of folders to watch may have changed
    used_at: float = 0.0
    descriptors: set[int] = field(default_factory=set)


class Inotify:
    def __init__(self) -> None:
        """Raises OSError where there is no inotify."""
        if sys.platform != "linux":
            raise OSError(errno.ENOSYS, "inotify is Linux only")
        self._inotify = INotify(nonblocking=True)
        self._statfs = ctypes.CDLL(None).statfs
        self._scopes: dict[int, set[Scope]] = {}
        self._count = 0
        self._lock = threading.Lock()

    def close(self) -> None:
        self._inotify.close()

    def generation(self, scope: Scope) -> int:
        """After every change that is finished by now."""
        with self._lock:
            for event in self._inotify.read(timeout=0):
                if event.mask & _OVERFLOW:
                    self._outdate(set().union(*self._scopes.values()), is_layout=True)
                elif event.mask == _ATTRIB and event.name.startswith("sharedindex."):
                    continue  # Git touches a split index whenever it reads one, for us too
                elif scopes := self._scopes.get(event.wd):
                    self._outdate(scopes, bool(event.mask & _LAYOUT_EVENTS) or event.name in _LAYOUT_FILES)
                    if event.mask & _IGNORED:
                        for watcher in list(scopes):
                            self._remove(watcher, event.wd)
            return scope.generation

    @staticmethod
    def _outdate(scopes: set[Scope], is_layout: bool) -> None:
        for scope in scopes:
            scope.layout += is_layout
            scope.generation += is_layout or not scope.layout_only

    def add(self, scope: Scope, folder: str) -> bool:
        """False if changes in the folder could go unseen."""
        description = (ctypes.c_ulong * 32)()
        exists = self._statfs(os.fsencode(folder), description) == 0
        if exists and description[0] & 0xFFFFFFFF not in _LOCAL_FILE_SYSTEMS:
            return False
        with self._lock:
            for _ in range(2):
                try:
                    if self._count >= MOST_WATCHES:
                        raise OSError(errno.ENOSPC, "no watches left")
                    descriptor = self._inotify.add_watch(folder, _MASK)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        # Its parent reports a folder that appears, or becomes readable.
                        return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG) or (
                            error.errno == errno.EACCES and not os.access(folder, os.X_OK)
                        )
                    for other in set().union(*self._scopes.values()):
                        if time.monotonic() - other.used_at > _IDLE_SECONDS:
                            self._release(other)
                else:
                    self._count += descriptor not in scope.descriptors
                    scope.descriptors.add(descriptor)
                    self._scopes.setdefault(descriptor, set()).add(scope)
                    return True
            return False

    def release(self, scope: Scope) -> None:
        with self._lock:
            self._release(scope)

    def _release(self, scope: Scope) -> None:
        self._outdate({scope}, is_layout=True)
        for descriptor in list(scope.descriptors):
            self._remove(scope, descriptor)

    def _remove(self, scope: Scope, descriptor: int) -> None:
        self._count -= 1
        scope.descriptors.remove(descriptor)
        self._scopes[descriptor].remove(scope)
        if not self._scopes[descriptor]:
            del self._scopes[descriptor]
            with suppress(OSError):  # gone with its folder
                self._inotify.rm_watch(descriptor)
