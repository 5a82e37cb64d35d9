"""List what Git's index holds, and keep a private copy of it that Git may refresh."""

import os
import re
import shutil
import tempfile
import threading
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BufferedReader
from typing import NamedTuple

from cachetools import LRUCache

from handoff_pickup import limits
from handoff_pickup.digests import digest_of
from handoff_pickup.disk.files import FileVersion, file_signature, open_regular, signature
from handoff_pickup.git.checkout import Checkout
from handoff_pickup.git.runner import GitFailure
from handoff_pickup.pathnames import Rebase
from handoff_pickup.verdict.task_paths import TaskPaths

# An entry of `ls-files -v --stage` is "H 100644 <blob> 0\t<path>". Its tag is in lower case for
# assume-unchanged, and is S for skip-worktree.
_SUBMODULE = re.compile(r"\0. 160000 (\w+) \d\t([^\0]*)")
_FLAGGED = re.compile(r"\0([a-zS]) (1[02]0\d{3}) (\w+) 0\t([^\0]*)")
_PLAIN = re.compile(r"H (100\d{3}) (\w+) 0\t(.*)", re.DOTALL)
# With `--debug`, each entry is followed by five lines. The first two have its times.
_TIMES = re.compile(r"\0  ctime: (\d+):(\d+)\n  mtime: (\d+):\d+\n.*\n.*\n.*\n")

_KEPT_PATHS = 200_000  # over all the listings that a worker keeps
_KEPT_SELECTIONS = 8


@dataclass(frozen=True, slots=True)
class Flagged:
    """An entry that `git status` cannot be trusted on, as one that is assume-unchanged or skip-worktree."""

    path: str
    mode: str
    blob: str
    skip_worktree: bool = False
    ctime_ns: int | None = None  # if set, a file with exactly this ctime is as it was indexed


@dataclass(frozen=True)
class Listing:
    paths: tuple[str, ...]
    submodules: dict[str, str]  # the commit that the index has for each
    flagged: tuple[Flagged, ...]
    blobs: str = ""  # one for each path, joined, which takes far less memory
    _selections: dict[tuple[TaskPaths, str, str], tuple[str, ...]] = field(
        default_factory=dict, compare=False
    )

    @cached_property
    def folders(self) -> frozenset[str]:
        return frozenset(path.rpartition("/")[0] for path in self.paths)

    def blob_of(self, path: str) -> str:
        width, position = (
            len(self.blobs) // len(self.paths),
            bisect_left(self.paths, os.fsencode(path), key=os.fsencode),
        )
        return self.blobs[position * width : (position + 1) * width]

    def of_task(self, task: TaskPaths, top: str, workspace: str) -> tuple[str, ...]:
        """The task's files, relative to the workspace."""
        key = (task, top, workspace)
        found = self._selections.get(key)
        if found is None:
            if len(self._selections) > _KEPT_SELECTIONS:
                self._selections.clear()
            found = self._selections[key] = tuple(task.select(map(Rebase(top, workspace), self.paths)))
        return found


def parse_listing(output: bytes, top: str) -> Listing:
    parts = _TIMES.split(os.fsdecode(output))
    entries = parts[:-1:4]
    text = "\0" + "\0".join(entries)
    flagged = (Flagged(path, mode, blob, tag in "Ss") for tag, mode, blob, path in _FLAGGED.findall(text))
    return Listing(
        paths=tuple(entry.partition("\t")[2] for entry in entries),
        submodules={path: commit for commit, path in _SUBMODULE.findall(text)},
        flagged=(*flagged, *_open_to_oversight(parts, top)),
        blobs="".join(entry[len("H 100644 ") :].partition(" ")[0] for entry in entries),
    )


def _open_to_oversight(parts: list[str], top: str) -> Iterator[Flagged]:
    """Yield the entries whose file may hold other bytes than Git thinks.

    Git compares times in whole seconds. So it overlooks bytes of the same size and mtime, as `cp -p` writes
    them, if they arrive in the second of the indexed ctime. Where the mtime is in that second too, Git has
    a guard of its own.
    """
    still_open = time.time() - 2
    for entry, seconds, nanoseconds, mtime in zip(*(parts[n::4] for n in range(4)), strict=False):
        if seconds != mtime and (plain := _PLAIN.fullmatch(entry)):
            mode, blob, path = plain.groups()
            ctime_ns = int(seconds) * 10**9 + int(nanoseconds)
            file = signature(os.path.join(top, path))
            now_ns = file.ctime_ns if isinstance(file, FileVersion) else 0
            if now_ns // 10**9 == int(seconds) and (now_ns != ctime_ns or int(seconds) > still_open):
                yield Flagged(path, mode, blob, ctime_ns=ctime_ns)


class _Kept(NamedTuple):
    index_copy: tuple[str, int]  # its name and mtime
    listing: Listing


class Listings:
    """Keeps each repository's listing until its private index is written again."""

    def __init__(self) -> None:
        self._kept: LRUCache[str, _Kept] = LRUCache(
            _KEPT_PATHS, getsizeof=lambda kept: min(len(kept.listing.paths) + 100, _KEPT_PATHS)
        )
        self._lock = threading.Lock()

    def of(self, checkout: Checkout, index_copy: str | None) -> Listing:
        file = signature(index_copy) if index_copy else None
        version = (index_copy, file.mtime_ns) if index_copy and isinstance(file, FileVersion) else None
        with self._lock:
            kept = self._kept.get(checkout.folders.git_dir)
        if kept and kept.index_copy == version:
            return kept.listing
        output = checkout.git("ls-files", "-z", "-v", "--stage", "--debug", index=index_copy).stdout
        listing = parse_listing(output, checkout.top)
        if kept and kept.listing.paths == listing.paths:  # as after most commits; its selections still hold
            listing = replace(listing, _selections=kept.listing._selections)
        if version and os.path.exists(version[0]):  # Git takes an evicted copy for an empty index
            with self._lock:
                self._kept[checkout.folders.git_dir] = _Kept(version, listing)
        return listing


# In a copied repository or a VM's file share, the inodes and times in the index are not those of the
# files. A read-only `git status` then hashes every file on every call, because it may not write down
# what it learnt. In a private copy of the index, it may.

_REFRESH = ("update-index", "-q", "--unmerged", "--ignore-submodules", "--no-split-index", "--refresh")
_CHECKSUM_BYTES = 32
_FIRST_REFRESH_SECONDS = 1.5
_ABANDONED_SECONDS = 3600


class IndexCopies:
    def __init__(self, state_dir: str | None) -> None:
        self._folder = os.path.join(state_dir, "indexes") if state_dir else None
        self._newest: dict[str, str] = {}  # each repository's copy, as far as this worker knows
        self._bytes_until_sweep = 0

    def copy_for(self, checkout: Checkout) -> str | None:
        """None if there can be no copy, as on a full disk. The real index is slower, but as right."""
        if not self._folder or checkout.is_sparse:
            return None
        try:
            with open_regular(os.path.join(checkout.folders.git_dir, "index")) as real_index:
                return self._current_copy(checkout, real_index, self._folder)
        except OSError:
            return None
        except GitFailure as failure:
            if failure.trouble.cause == "timeout":
                raise
            return None

    def _current_copy(self, checkout: Checkout, real_index: BufferedReader, folder: str) -> str | None:
        status = os.fstat(real_index.fileno())
        if status.st_size > limits.INDEX_COPIES_BYTES // 4:
            return None
        checksum = os.pread(real_index.fileno(), _CHECKSUM_BYTES, max(status.st_size - _CHECKSUM_BYTES, 0))
        repository = digest_of([checkout.folders.git_dir, checkout.top])[:24]
        version = digest_of([file_signature(status), checksum])[:24]
        copy = os.path.join(folder, f"{repository}-{version}")
        is_new = not os.path.exists(copy)
        if _needs_refresh(copy, status):
            _refresh(checkout, real_index, copy)
        if is_new:
            self._sweep_if_due(folder, status.st_size)
        self._remove_older(repository, copy)
        return copy

    def _remove_older(self, repository: str, copy: str) -> None:
        older, self._newest[repository] = self._newest.get(repository, copy), copy
        if older != copy:
            with suppress(FileNotFoundError):
                os.unlink(older)

    def _sweep_if_due(self, folder: str, added_bytes: int) -> None:
        """A sweep reads the whole folder, which would be too slow for each copy in a large fleet."""
        self._bytes_until_sweep -= added_bytes
        if self._bytes_until_sweep <= 0:
            self._bytes_until_sweep = limits.INDEX_COPIES_BYTES // 32
            self._newest.clear()
            _sweep(folder)


def _needs_refresh(copy: str, real_index: os.stat_result) -> bool:
    """A file touched since the last refresh is hashed on every scan. So refresh again, ever more rarely."""
    try:
        refreshed = os.stat(copy).st_ctime
    except FileNotFoundError:
        return True
    return time.time() - refreshed >= max(_FIRST_REFRESH_SECONDS, 4 * (refreshed - real_index.st_ctime))


def _refresh(checkout: Checkout, real_index: BufferedReader, copy: str) -> None:
    """Works on a draft, since another worker may be reading the copy."""
    folder = os.path.dirname(copy)
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix="draft-") as scratch:
        draft = os.path.join(scratch, "index")
        if os.path.exists(copy):
            shutil.copy2(copy, draft)
        else:
            with open(draft, "wb") as target:
                shutil.copyfileobj(real_index, target)
            # Git re-reads files that are as new as the index. A later mtime would hide edits to them.
            status = os.fstat(real_index.fileno())
            os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        checkout.git(*_REFRESH, index=draft, may_fail=True)
        os.replace(draft, copy)


def _sweep(folder: str) -> None:
    """Removes drafts left by a crash and outdated copies. It leaves room for those made until the next."""
    with suppress(FileNotFoundError), os.scandir(folder) as entries:  # another worker may be sweeping too
        total, repositories = 0, set()
        for entry in sorted(entries, key=lambda entry: -entry.stat().st_ctime):
            if entry.is_dir():
                if time.time() - entry.stat().st_ctime > _ABANDONED_SECONDS:
                    shutil.rmtree(entry.path, ignore_errors=True)
                continue
            repository, size = entry.name.partition("-")[0], entry.stat().st_size
            if repository in repositories or total + size > limits.INDEX_COPIES_BYTES * 3 // 4:
                os.unlink(entry.path)
            else:
                total += size
                repositories.add(repository)
