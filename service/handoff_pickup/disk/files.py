"""Reads files that somebody else controls: a FIFO must not block, and a link must not be followed."""

import errno
import hashlib
import os
import stat
import time
from functools import lru_cache
from io import BufferedReader
from typing import NamedTuple

from handoff_pickup import limits

CLOCK_TICK_NS = 20_000_000  # a file's ctime can lag this far behind the real time
# A write through `mmap` moves a file's times only if the page was clean. Linux cleans a page within 35 s.
_SETTLED_NS = 60 * 10**9


class FolderId(NamedTuple):
    """Changes only when another folder takes this one's place."""

    device: int
    inode: int


class FileVersion(NamedTuple):
    """Changes whenever the file does."""

    device: int
    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int


Signature = FolderId | FileVersion | None


def file_signature(status: os.stat_result) -> FileVersion:
    return FileVersion(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def signature(path: str) -> Signature:
    """None if nothing can be seen at the path."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return FolderId(status.st_dev, status.st_ino) if stat.S_ISDIR(status.st_mode) else file_signature(status)


def open_regular(path: str) -> BufferedReader:
    # Checked before opening too, since opening a device can have effects of its own.
    if stat.S_ISREG(os.lstat(path).st_mode):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return os.fdopen(descriptor, "rb")
        os.close(descriptor)
    raise OSError(errno.EINVAL, "not a regular file", path)


def read_small(path: str, limit: int = 64 * 1024) -> str | None:
    """One of Git's own small files, or None if it cannot be read."""
    try:
        with open_regular(path) as file:
            return os.fsdecode(file.read(limit))
    except OSError:
        return None


def status_of(path: str) -> os.stat_result | None:
    """None if nothing is there. Raises PermissionError if that cannot be told."""
    try:
        return os.lstat(path)
    except PermissionError:
        raise
    except (OSError, ValueError):
        return None


def has_one_name(path: str) -> bool:
    """False for a file with a hard link, and for one that is gone."""
    try:
        return os.lstat(path).st_nlink == 1
    except OSError:
        return False


def is_closed_folder(path: str) -> bool:
    """True for a folder that this user may not enter."""
    return not os.access(path, os.X_OK) and os.path.isdir(path)


def subfolders(path: str) -> list[str]:
    """The names of the folders in `path`, without links to folders. Empty if it cannot be listed."""
    try:
        with os.scandir(path) as entries:
            return [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def real(path: str) -> str | None:
    """The path with every symbolic link resolved, or None if that cannot be done. It need not exist."""
    try:
        return os.path.realpath(path, strict=True)
    except OSError:
        # At a link loop, realpath gives up and leaves the later links unresolved.
        resolved = os.path.realpath(path)
        return resolved if os.path.realpath(resolved) == resolved else None
    except ValueError:  # a NUL, or text that no file name can hold
        return None


def is_behind_link(path: str) -> bool:
    """True if a folder above the file is a link. An index may list `notes/a.txt` after `notes` became one."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) != folder


def may_change_unstamped(status: os.stat_result) -> bool:
    """Tells whether the file changed so lately that another write might leave its times as they are."""
    return time.time_ns() - status.st_ctime_ns < _SETTLED_NS


def content_digest(path: str, status: os.stat_result) -> str:
    """Recorded fingerprints are made of these, so the result for a given file must never change."""
    if stat.S_ISLNK(status.st_mode):
        return "link:" + hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
    if not stat.S_ISREG(status.st_mode):
        return "folder" if stat.S_ISDIR(status.st_mode) else "special"
    if status.st_size > limits.HASHED_FILE_BYTES:
        return f"large:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    if status.st_size > limits.REREAD_BYTES and not may_change_unstamped(status):
        digest = _remembered_sha256(path, file_signature(status))
    else:
        digest = _sha256(path)
    return f"x:{digest}" if status.st_mode & stat.S_IXUSR else digest


def is_unhashed(digest: str) -> bool:
    """True for the digest of a file that is too large to read, which holds only its size and times."""
    return digest.startswith("large:")


def size_of_unhashed(digest: str) -> int | None:
    return int(digest.split(":")[1]) if is_unhashed(digest) else None


def _sha256(path: str) -> str:
    with open_regular(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=4096)
def _remembered_sha256(path: str, _version: FileVersion) -> str:
    return _sha256(path)
