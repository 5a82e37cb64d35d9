"""Reads files that somebody else controls: a FIFO must not block, and a link must not be followed."""

import errno
import hashlib
import os
import stat
import time
from functools import lru_cache
from io import BufferedReader

from service import limits

_CACHED_FROM_BYTES = 64 * 1024
_SETTLED_NS = 2 * 10**9  # the coarsest file system clock: a later write is sure to change the ctime

Signature = tuple[int, ...] | None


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
    """None if nothing is there. Raises if that cannot be told."""
    try:
        return os.lstat(path)
    except PermissionError:
        raise
    except (OSError, ValueError):
        return None


def real(path: str) -> str | None:
    """With every symbolic link resolved. The path need not exist."""
    try:
        return os.path.realpath(path, strict=True)
    except OSError:
        # At a link loop, realpath gives up and leaves the later links unresolved.
        resolved = os.path.realpath(path)
        return resolved if os.path.realpath(resolved) == resolved else None
    except ValueError:  # a NUL, or text that no file name can hold
        return None


def is_behind_link(path: str) -> bool:
    """An index may list `notes/a.txt` although `notes` has become a link to anywhere."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) != folder


def file_signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def signature(path: str) -> Signature:
    """Changes when a file does, or when another folder takes a folder's place."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISDIR(status.st_mode) else file_signature(status)


def content_digest(path: str, status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return "link:" + hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
    if not stat.S_ISREG(status.st_mode):
        return "folder" if stat.S_ISDIR(status.st_mode) else "special"
    if status.st_size > limits.HASHED_FILE_BYTES:
        return f"large:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    cache = status.st_size >= _CACHED_FROM_BYTES and time.time_ns() - status.st_ctime_ns > _SETTLED_NS
    digest = (_sha256 if cache else _sha256.__wrapped__)(path, file_signature(status))
    return f"x:{digest}" if status.st_mode & stat.S_IXUSR else digest


@lru_cache(maxsize=4096)
def _sha256(path: str, _signature: Signature) -> str:
    with open_regular(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
