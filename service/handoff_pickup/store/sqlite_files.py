"""Notices when a SQLite database's files are deleted or replaced while they are in use.

SQLite does not. Old connections go on with the old files and new ones make their own, so two workers
would each give out the same claim.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

FileId = tuple[int, int] | None  # device and inode, or None for a missing file

# Bytes of the workers' note, which serve as locks. The kernel frees a worker's locks when it dies.
_TURN_BYTE = 0
_IN_USE_BYTE = 1

_workers_note: IO[bytes] | None = None


class FilesLost(OSError):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"{path}, or its -wal or -shm file, was deleted or replaced while in use. "
            "Put it back, or restart the server."
        )


def _file_id(path: str) -> FileId:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class DatabaseFiles:
    """The files as they were when this was made. SQLite keeps them for as long as a connection is open."""

    def __init__(self, path: str) -> None:
        target = os.path.realpath(path)
        self._path, self._log, self._log_index = path, f"{target}-wal", f"{target}-shm"
        self.ids = self._ids_now()

    def _ids_now(self) -> tuple[FileId, FileId, FileId]:
        return _file_id(self._path), _file_id(self._log), _file_id(self._log_index)

    def are_in_place(self) -> bool:
        return self._ids_now() == self.ids

    def is_database_left_without_log(self) -> bool:
        database, log, _ = self._ids_now()
        return database == self.ids[0] and log is None


def share_with_workers() -> None:
    """Call it before forking. A worker that opens the database late then knows the others' files."""
    global _workers_note
    _workers_note = tempfile.TemporaryFile()  # noqa: SIM115 - it stays open for as long as the server runs


@contextmanager
def joining_other_workers(path: str) -> Iterator[None]:
    """The block opens the database. It is not run if another worker has other files open."""
    if _workers_note is None:
        yield
        return
    note = _workers_note.fileno()
    fcntl.lockf(note, fcntl.LOCK_EX, 1, _TURN_BYTE)
    try:
        if _is_used_by_another_worker(note) and os.pread(note, 1024, 0) != _note_about(path):
            raise FilesLost(path)
        yield
        os.ftruncate(note, 0)
        os.pwrite(note, _note_about(path), 0)
        fcntl.lockf(note, fcntl.LOCK_SH, 1, _IN_USE_BYTE)
    finally:
        fcntl.lockf(note, fcntl.LOCK_UN, 1, _TURN_BYTE)


def _note_about(path: str) -> bytes:
    return repr(DatabaseFiles(path).ids).encode()


def _is_used_by_another_worker(note: int) -> bool:
    try:
        fcntl.lockf(note, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _IN_USE_BYTE)
    except (BlockingIOError, PermissionError):
        return True
    fcntl.lockf(note, fcntl.LOCK_UN, 1, _IN_USE_BYTE)
    return False
