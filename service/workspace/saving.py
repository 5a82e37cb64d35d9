"""Puts a handoff's files into the handoff folder, all or none. Only `pickup write` uses this."""

import errno
import fcntl
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from service.pathnames import HANDOFF_FOLDER, LATEST

_GITIGNORE = ".gitignore"
_FOLDER_ITSELF = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def one_writer_at_a_time(workspace: str) -> Iterator[None]:
    """Locks the workspace's folder itself, so no lock file is made or left behind."""
    descriptor = os.open(workspace, _FOLDER_ITSELF)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def linked_folder(workspace: str) -> str | None:
    """`.agent` or `.agent/handoff`, if it is a symbolic link."""
    folders = (os.path.dirname(HANDOFF_FOLDER), HANDOFF_FOLDER)
    return next((each for each in folders if os.path.islink(os.path.join(workspace, each))), None)


def save(workspace: str, new_files: dict[str, bytes], latest: bytes) -> None:
    """Adds `new_files` in their order, and then replaces `latest.md`. Raises OSError after undoing it all."""
    with ExitStack() as descriptors, ExitStack() as undo:
        folder = _Folder(_open_handoff_folder(workspace, descriptors, undo), undo)
        if not folder.has(_GITIGNORE):
            new_files = {_GITIGNORE: b"*\n"} | new_files
        # Everything is on the disk before anything gets its name, so no reader sees half a file.
        staged = {name: folder.stage(content) for name, content in new_files.items()}
        staged_latest = folder.stage(latest)
        for name, temporary in staged.items():
            folder.add(temporary, name)
        folder.replace(staged_latest, LATEST)
        undo.pop_all()


def _open_handoff_folder(workspace: str, descriptors: ExitStack, undo: ExitStack) -> int:
    """Goes down one folder at a time and follows no link, even one that appears meanwhile."""
    folder = os.open(workspace, _FOLDER_ITSELF)
    descriptors.callback(os.close, folder)
    for name in HANDOFF_FOLDER.split("/"):
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=folder)
            undo.callback(_remove, os.rmdir, name, folder)
        folder = os.open(name, _FOLDER_ITSELF, dir_fd=folder)
        descriptors.callback(os.close, folder)
    return folder


def _remove(remover: Callable[..., None], name: str, folder: int) -> None:
    with suppress(OSError):
        remover(name, dir_fd=folder)


class _Folder:
    """An open folder. For each file that it gains, `undo` learns to remove it."""

    def __init__(self, descriptor: int, undo: ExitStack) -> None:
        self._descriptor = descriptor
        self._undo = undo

    def has(self, name: str) -> bool:
        return name in os.listdir(self._descriptor)

    def stage(self, content: bytes) -> str:
        """Writes a file under a temporary name, and returns that."""
        name = f".pickup-{secrets.token_hex(8)}.tmp"
        descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=self._descriptor)
        self._undo.callback(_remove, os.unlink, name, self._descriptor)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        return name

    def add(self, temporary: str, name: str) -> None:
        if self.has(name):
            raise FileExistsError(errno.EEXIST, f"{name} is there already")
        self.replace(temporary, name)
        self._undo.callback(_remove, os.unlink, name, self._descriptor)

    def replace(self, temporary: str, name: str) -> None:
        """If `name` is a link, the link itself is replaced."""
        os.replace(temporary, name, src_dir_fd=self._descriptor, dst_dir_fd=self._descriptor)
