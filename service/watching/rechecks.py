"""Checks again, before a kept value is trusted, the files whose change the kernel may not report.

A write through a hard link in an unwatched folder raises no event, but moves the file's times. A write
through `mmap` raises none until the mapping is closed, and need not move the times. Only the bytes show it.
"""

import os
import stat
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from service import limits
from service.files import FileVersion, file_signature, may_change_unstamped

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
