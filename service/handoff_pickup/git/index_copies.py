"""Keep a private copy of each repository's index in the state folder, where Git may refresh it.

In a copied repository or a VM's file share, the inodes and times in the index are not those of the files.
A read-only `git status` then hashes every file on every call, because it may not write down what it learnt.
"""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from io import BufferedReader

from handoff_pickup import limits
from handoff_pickup.digests import digest_of
from handoff_pickup.disk.files import file_signature
from handoff_pickup.git.checkout import Checkout
from handoff_pickup.git.runner import GitFailure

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
        """Return the path of a current copy.

        Return None if there can be none, as on a full disk. The real index is slower, but as right.
        """
        if not self._folder or checkout.is_sparse:
            return None
        try:
            with checkout.disk.open(os.path.join(checkout.folders.git_dir, "index")) as real_index:
                return self._current_copy(checkout, real_index, self._folder)
        except OSError:
            return None
        except GitFailure as error:
            if error.failure.cause == "timeout":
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
        """Sweep only now and then, since that reads the whole folder."""
        self._bytes_until_sweep -= added_bytes
        if self._bytes_until_sweep <= 0:
            self._bytes_until_sweep = limits.INDEX_COPIES_BYTES // 32
            self._newest.clear()
            _sweep(folder)


def _needs_refresh(copy: str, real_index: os.stat_result) -> bool:
    """Tell whether to refresh again, which is done ever more rarely.

    A file touched since the last refresh is hashed on every scan.
    """
    try:
        refreshed = os.stat(copy).st_ctime
    except FileNotFoundError:
        return True
    return time.time() - refreshed >= max(_FIRST_REFRESH_SECONDS, 4 * (refreshed - real_index.st_ctime))


def _refresh(checkout: Checkout, real_index: BufferedReader, copy: str) -> None:
    """Refresh a draft and rename it, since another worker may be reading the copy."""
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
    """Remove outdated copies and drafts left by a crash, and leave room until the next sweep."""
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
