"""What an index lists: the tracked files, the submodules, and the entries that `git status` skips."""

import os
import re
import threading
import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from cachetools import LRUCache

from service.facts.task_paths import TaskPaths
from service.files import FileVersion, signature
from service.git.checkout import Checkout
from service.pathnames import Rebase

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
