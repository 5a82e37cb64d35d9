"""Keeps what was read from the files beside a handoff, so that a new look reads only those that changed."""

import hashlib
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from cachetools import LRUCache

from service import limits
from service.errors import Problem
from service.files import FileVersion, open_regular, signature
from service.handoff.decoding import decode
from service.handoff.parse import normalized
from service.watching.watch import Watch
from service.workspace.paths import Mount
from service.workspace.places import may_be_read

T = TypeVar("T")

_KEPT_BYTES = 16 * 1024 * 1024
_BYTES_PER_ENTRY = 768
# The coarsest file system clock ticks every 2 s. Until then, a write may leave the signature as it was.
_SETTLED_NS = 2 * 10**9


def text_digest(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()


@dataclass(frozen=True, slots=True)
class _Reading(Generic[T]):
    value: T
    digest: bytes  # of the text
    version: FileVersion | None  # None while it is too new to vouch for the text


class Remembered(Generic[T]):
    """The result of `read` for the last text of each file. A rewrite replaces it, and so costs no memory."""

    def __init__(self, read: Callable[[str], T]) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._by_path: LRUCache[str, _Reading[T]] = LRUCache(
            _KEPT_BYTES, getsizeof=lambda reading: _BYTES_PER_ENTRY + len(repr(reading.value))
        )

    def of(self, real_path: str | None) -> T | None:
        """None for a file that cannot be read as text. The caller must be watching its folder."""
        version = signature(real_path) if real_path else None
        if not real_path or not isinstance(version, FileVersion):
            return None
        with self._lock:
            last = self._by_path.get(real_path)
        if last and last.version == version:
            return last.value
        is_settled = time.time_ns() - version.ctime_ns > _SETTLED_NS
        text = _text_of(real_path)
        if text is None:
            return None
        digest = text_digest(text)
        value = last.value if last and last.digest == digest else self._read(text)
        with self._lock:
            self._by_path[real_path] = _Reading(value, digest, version if is_settled else None)
        return value


def _text_of(real_path: str) -> str | None:
    try:
        with open_regular(real_path) as file:
            return normalized(decode(file.read(limits.HANDOFF_BYTES + 1)))
    except (OSError, Problem):
        return None


def markdown_files(folder: str, workspace: str, mount: Mount, watch: Watch) -> dict[str, str | None]:
    """The real path for each name in a real folder, all watched. None for a link that may not be followed."""
    watch.route(workspace, folder)
    watch.names_in(folder)
    files: dict[str, str | None] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.endswith(".md"):
                continue
            watch.entry(folder, entry.name)
            real_path = (
                _behind_link(entry.path, workspace, mount, watch) if entry.is_symlink() else entry.path
            )
            if os.path.isfile(entry.path):
                files[entry.name] = real_path
    return files


def _behind_link(path: str, workspace: str, mount: Mount, watch: Watch) -> str | None:
    watch.file(path)
    real_path = mount.find(path)
    if not real_path or not may_be_read(real_path, mount):
        return None
    watch.route(workspace, real_path)
    return real_path
