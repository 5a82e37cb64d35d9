"""When each of some files was last committed."""

import os
import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from cachetools import LRUCache, cached

from service.files import signature
from service.git.checkout import Checkout
from service.git.scan import Scan
from service.pathnames import is_agent_path

_LOG = (
    *("log", "--stdin", "--format=%ct", "--date-order", "--no-color", "--no-show-signature", "--no-notes"),
    *("--raw", "-z", "--root", "--no-renames", "--no-follow", "--no-ext-diff"),
    "-c",  # a merge changes a file only where it differs from every parent
)
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all")
_KEPT_PATHS = 50_000


class CommitTime(NamedTuple):
    seconds: int
    order: int  # higher for a later commit, since a rebase makes many within one second


class _Edit(NamedTuple):
    path: str
    time: CommitTime
    is_removal: bool


def commit_times(scan: Scan, paths: Sequence[str]) -> dict[str, CommitTime]:
    """For those of the paths that are tracked and unmodified. It takes at most two runs of Git."""
    unchanged = tuple(path for path in paths if path not in scan.status.changes and "\n" not in path)
    if not unchanged or not scan.status.head:
        return {}
    times = _last_commits(scan.checkout, scan.status.head, unchanged)
    # A scan leaves out `.agent`, which never counts as work.
    unscanned = {path.partition(".agent/")[0] + ".agent" for path in times if is_agent_path(path)}
    modified = _modified_below(scan.checkout, unscanned) if unscanned else set()
    return {path: time for path, time in times.items() if path not in modified}


def _history_key(checkout: Checkout, head: str, paths: tuple[str, ...]) -> Hashable:
    """The history of a commit changes only when a shallow clone is deepened."""
    common_dir = checkout.folders.common_dir
    return common_dir, head, paths, signature(os.path.join(common_dir, "shallow"))


# Git walks the whole history for this, so it is not repeated after each edit in the working tree.
@cached(LRUCache(_KEPT_PATHS, lambda times: len(times) + 50), key=_history_key, lock=threading.Lock())
def _last_commits(checkout: Checkout, head: str, paths: tuple[str, ...]) -> dict[str, CommitTime]:
    request = "".join(f"{line}\n" for line in (head, "--", *(f":(literal){path}" for path in paths)))
    last: dict[str, _Edit] = {}
    for edit in _edits(checkout.git(*_LOG, stdin=os.fsencode(request)).fields):
        last.setdefault(edit.path, edit)
    return {path: edit.time for path, edit in last.items() if not edit.is_removal}


def _edits(fields: list[str]) -> Iterator[_Edit]:
    """After a commit's time come two fields for each file: ":<modes, blobs and status>" and its path."""
    time = CommitTime(0, 0)
    remaining = iter(fields)
    for field in map(str.strip, remaining):
        if field.startswith(":"):
            yield _Edit(next(remaining), time, is_removal=field.endswith("D"))
        elif field.isdigit():
            time = CommitTime(int(field), time.order - 1)


def _modified_below(checkout: Checkout, folders: set[str]) -> set[str]:
    entries = checkout.git(*_STATUS, "--", *(f":(literal){folder}" for folder in folders)).fields
    return {entry[len("XY ") :] for entry in entries}
