"""What an index lists: the tracked files, the submodules, and the entries that `git status` skips."""

import os
import re
import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cachetools import LRUCache

from service.facts.task_paths import TaskPaths
from service.git.checkout import Checkout
from service.pathnames import Rebase

# An entry of `ls-files -v --stage` is "H 100644 <blob> 0\t<path>". Its tag is in lower case for
# assume-unchanged, and is S for skip-worktree.
_SUBMODULE = re.compile(r"\0. 160000 (\w+) \d\t([^\0]*)")
_FLAGGED = re.compile(r"\0([a-zS]) (1[02]0\d{3}) (\w+) 0\t([^\0]*)")
_KEPT_PATHS = 200_000  # over all the listings that a worker keeps
_KEPT_SELECTIONS = 8


@dataclass(frozen=True, slots=True)
class Flagged:
    """An assume-unchanged or skip-worktree entry."""

    path: str
    mode: str
    blob: str
    skip_worktree: bool


@dataclass(frozen=True)
class Listing:
    paths: tuple[str, ...]
    submodules: dict[str, str]  # the commit that the index has for each
    flagged: tuple[Flagged, ...]
    _selections: dict[tuple[TaskPaths, str, str], tuple[str, ...]] = field(
        default_factory=dict, compare=False
    )

    @cached_property
    def folders(self) -> frozenset[str]:
        return frozenset(path.rpartition("/")[0] for path in self.paths)

    def of_task(self, task: TaskPaths, top: str, workspace: str) -> tuple[str, ...]:
        """The task's files, relative to the workspace."""
        key = (task, top, workspace)
        found = self._selections.get(key)
        if found is None:
            if len(self._selections) > _KEPT_SELECTIONS:
                self._selections.clear()
            found = self._selections[key] = tuple(task.select(map(Rebase(top, workspace), self.paths)))
        return found


def parse_listing(output: bytes) -> Listing:
    text = "\0" + os.fsdecode(output)
    return Listing(
        paths=tuple(entry.partition("\t")[2] for entry in text.split("\0")[1:-1]),
        submodules={path: commit for commit, path in _SUBMODULE.findall(text)},
        flagged=tuple(
            Flagged(path, mode, blob, tag in "Ss") for tag, mode, blob, path in _FLAGGED.findall(text)
        ),
    )


class _Kept(NamedTuple):
    index_copy: str
    listing: Listing


class Listings:
    """Keeps each repository's listing for as long as its private index has the same name, and so content."""

    def __init__(self) -> None:
        self._kept: LRUCache[str, _Kept] = LRUCache(
            _KEPT_PATHS, getsizeof=lambda kept: min(len(kept.listing.paths) + 100, _KEPT_PATHS)
        )
        self._lock = threading.Lock()

    def of(self, checkout: Checkout, index_copy: str | None) -> Listing:
        with self._lock:
            kept = self._kept.get(checkout.folders.git_dir)
        if kept and kept.index_copy == index_copy:
            return kept.listing
        listing = parse_listing(checkout.git("ls-files", "-z", "-v", "--stage", index=index_copy).stdout)
        if kept and kept.listing == listing:  # as after most commits; the old one has its selections ready
            listing = kept.listing
        if index_copy and os.path.exists(index_copy):  # Git takes an evicted copy for an empty index
            with self._lock:
                self._kept[checkout.folders.git_dir] = _Kept(index_copy, listing)
        return listing
