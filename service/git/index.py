"""Git's index: a private, refreshed copy of it, and what it lists.

Where the index's stat data is foreign (a copy, a VM's file share), a read-only `git status` hashes
every file on every call, because it may not write down what it learnt. It may write it in our copy.
"""

import os
import re
import shutil
import tempfile
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from service import limits
from service.digests import digest_of
from service.facts.task_paths import TaskPaths
from service.files import file_signature, open_regular
from service.git.checkout import Checkout
from service.git.runner import GitFailure
from service.pathnames import Rebase

_REFRESH = ("update-index", "-q", "--unmerged", "--ignore-submodules", "--no-split-index", "--refresh")
_GITLINK = re.compile(r"\0. 160000 (\w+) \d\t([^\0]*)")
_FLAGGED = re.compile(r"\0([a-zS]) (1[02]0\d{3}) (\w+) 0\t([^\0]*)")
_LISTED_PATHS = 200_000  # over all the listings that a worker keeps
_SETTLE_SECONDS = 1.5
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Flagged:
    """An entry that `git status` does not look at."""

    path: str
    mode: str
    blob: str
    skip_worktree: bool


@dataclass(frozen=True, eq=False)
class Listing:
    paths: tuple[str, ...] = ()
    submodules: tuple[tuple[str, str], ...] = ()  # path and commit
    flagged: tuple[Flagged, ...] = ()
    _selections: dict[tuple[TaskPaths, str, str], tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def folders(self) -> frozenset[str]:
        return frozenset(path.rpartition("/")[0] for path in self.paths)

    def of_task(self, task: TaskPaths, top: str, workspace: str) -> tuple[str, ...]:
        """The task's files, relative to the workspace."""
        key = (task, top, workspace)
        if (found := self._selections.get(key)) is None:
            if len(self._selections) > 8:
                self._selections.clear()
            found = self._selections[key] = tuple(task.select(map(Rebase(top, workspace), self.paths)))
        return found


class Indexes:
    def __init__(self, state_dir: str | None) -> None:
        self._folder = state_dir and os.path.join(state_dir, "indexes")
        self._listings: OrderedDict[str, tuple[str, Listing]] = OrderedDict()
        self._lock = threading.Lock()

    def private_copy(self, checkout: Checkout) -> str | None:
        """None if there can be none, as on a full disk: the real index is slower, but as right."""
        if not self._folder or checkout.sparse:
            return None
        repository = digest_of([checkout.git_dir, checkout.top])[:24]
        try:
            with open_regular(os.path.join(checkout.git_dir, "index")) as real:
                status = os.fstat(real.fileno())
                checksum = os.pread(real.fileno(), 32, max(status.st_size - 32, 0))
                version = digest_of([file_signature(status), checksum])[:24]
                copy = os.path.join(self._folder, f"{repository}-{version}")
                if _is_current(copy, status):
                    return copy
                if status.st_size > limits.INDEX_COPIES_BYTES // 4:
                    return None
                os.makedirs(self._folder, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=self._folder, prefix="draft-") as scratch:
                    draft = os.path.join(scratch, "index")
                    if os.path.exists(copy):
                        shutil.copy2(copy, draft)
                    else:
                        with open(draft, "wb") as target:
                            shutil.copyfileobj(real, target)
                        # Git re-reads files as new as the index. A later mtime would hide edits to them.
                        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
                    checkout.git(*_REFRESH, index=draft, may_fail=True)
                    os.replace(draft, copy)
            self._evict(self._folder, repository, copy)
        except OSError:
            return None
        except GitFailure as failure:
            if failure.trouble.cause == "timeout":
                raise
            return None
        return copy

    @staticmethod
    def _evict(folder: str, repository: str, newest: str) -> None:
        with suppress(FileNotFoundError), os.scandir(folder) as entries:  # another worker is at it too
            total = 0
            for entry in sorted(entries, key=lambda entry: -entry.stat().st_ctime):
                if entry.is_dir():
                    if time.time() - entry.stat().st_ctime > _ABANDONED_SECONDS:
                        shutil.rmtree(entry.path, ignore_errors=True)
                    continue
                outdated = entry.name.startswith(repository) and entry.path != newest
                total += 0 if outdated else entry.stat().st_size
                if outdated or total > limits.INDEX_COPIES_BYTES:
                    os.unlink(entry.path)

    def listing(self, checkout: Checkout, copy: str | None) -> Listing:
        """A copy's name stands for its content, so its listing can be kept."""
        with self._lock:
            version, listing = self._listings.get(checkout.git_dir, ("", Listing()))
            if copy == version:
                self._listings.move_to_end(checkout.git_dir)
                return listing
        text = "\0" + os.fsdecode(checkout.git("ls-files", "-z", "-v", "--stage", index=copy).stdout)
        fresh = Listing(
            paths=tuple(entry.partition("\t")[2] for entry in text.split("\0")[1:-1]),
            submodules=tuple({path: commit for commit, path in _GITLINK.findall(text)}.items()),
            flagged=tuple(
                Flagged(path, mode, blob, tag in "Ss") for tag, mode, blob, path in _FLAGGED.findall(text)
            ),
        )
        # Most new indexes list the same files. The old listing has its selections worked out.
        if (fresh.paths, fresh.submodules, fresh.flagged) != (
            listing.paths,
            listing.submodules,
            listing.flagged,
        ):
            listing = fresh
        if copy and os.path.exists(copy):  # Git takes an evicted copy for an empty index
            with self._lock:
                self._listings[checkout.git_dir] = (copy, listing)
                self._listings.move_to_end(checkout.git_dir)
                total = sum(len(kept.paths) + 100 for _, kept in self._listings.values())
                while total > _LISTED_PATHS and len(self._listings) > 1:
                    total -= len(self._listings.popitem(last=False)[1][1].paths) + 100
        return listing


def _is_current(copy: str, real: os.stat_result) -> bool:
    """Files touched since a refresh are hashed on every scan, so refresh again, ever more rarely."""
    try:
        refreshed = os.stat(copy).st_ctime
    except FileNotFoundError:
        return False
    return time.time() - refreshed < max(_SETTLE_SECONDS, 4 * (refreshed - real.st_ctime))
